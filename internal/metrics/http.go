package metrics

import (
	"context"
	"encoding/json"
	"fmt"
	"io"
	"net"
	"net/http"
	"time"

	"github.com/prometheus/client_golang/prometheus/promhttp"
	"golang.org/x/net/netutil"

	"github.com/bailey-runtime/bailey/schemas/problem"
)

// Endpoint is the path of a health check.
type Endpoint string

// The health checks.
const (
	// Live answers 200 while the process runs. A restart cannot mend the bus, and would cost a worker its boxes.
	Live Endpoint = "/healthz"
	// Ready answers 200 if every service is connected, and has caught up or stands by; or else 503.
	Ready Endpoint = "/readyz"
)

const (
	maxConnections = 64
	maxScrapes     = 4
	maxHeader      = 8 << 10
	requestLimit   = 10 * time.Second
)

// Listen serves /metrics and the health checks until stop is called. Anyone who reaches the address may read them.
func (m *Monitor) Listen(address string) (at net.Addr, stop func(), err error) {
	listener, err := net.Listen("tcp", address)
	if err != nil {
		return nil, nil, problem.Invalid("bad_metrics_address", "cannot serve metrics: %v", err).
			Fix("give --metrics a free HOST:PORT of this machine, such as 127.0.0.1:9460")
	}
	mux := http.NewServeMux()
	mux.Handle("GET /metrics", promhttp.HandlerFor(m.registry, promhttp.HandlerOpts{MaxRequestsInFlight: maxScrapes}))
	for _, endpoint := range []Endpoint{Live, Ready} {
		mux.HandleFunc("GET "+string(endpoint), func(w http.ResponseWriter, _ *http.Request) {
			health := m.Health()
			w.Header().Set("Content-Type", "application/json")
			if endpoint == Ready && !health.Ready {
				w.WriteHeader(http.StatusServiceUnavailable)
			}
			_ = json.NewEncoder(w).Encode(health) // fails only if the asker has left
		})
	}
	server := &http.Server{Handler: mux, MaxHeaderBytes: maxHeader, ReadTimeout: requestLimit, WriteTimeout: requestLimit, IdleTimeout: requestLimit}
	go server.Serve(netutil.LimitListener(listener, maxConnections)) //nolint:errcheck // ends only with stop
	return listener.Addr(), func() { server.Close() }, nil
}

// Ask makes one health check of the process at address. A NATS server's monitoring port answers Live too.
func Ask(ctx context.Context, address string, endpoint Endpoint) (health Health, err error) {
	ctx, cancel := context.WithTimeout(ctx, askLimit)
	defer cancel()
	request, err := http.NewRequestWithContext(ctx, http.MethodGet, "http://"+address+string(endpoint), nil)
	if err != nil {
		return health, err
	}
	// The zero transport takes no proxy, which a worker may have set for its gateway.
	response, err := (&http.Transport{DisableKeepAlives: true}).RoundTrip(request)
	if err != nil {
		return health, err
	}
	defer response.Body.Close()
	body, err := io.ReadAll(io.LimitReader(response.Body, maxHeader))
	if err != nil {
		return health, err
	}
	if response.StatusCode != http.StatusOK || json.Unmarshal(body, &health) != nil {
		return health, fmt.Errorf("it answered %d: %.300q", response.StatusCode, body)
	}
	return health, nil
}
