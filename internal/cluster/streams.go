package cluster

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/nats-io/nats.go/jetstream"

	"github.com/bailey-runtime/bailey/internal/blob"
	"github.com/bailey-runtime/bailey/internal/bus"
	"github.com/bailey-runtime/bailey/schemas/event"
)

// streams describes all that an account holds.
func (s *state) streams(r root, name accountName) (streams []jetstream.StreamConfig) {
	if name == services {
		hosts := bucket(bus.Hosts)
		hosts.MaxAge = 2 * bus.MaxLease
		runs := plain(event.RunsStream)
		// The least that NATS takes. Tenants share the ids, so one's could make another's request a duplicate.
		runs.Duplicates = 100 * time.Millisecond
		streams = []jetstream.StreamConfig{runs, plain(event.AuditStream), plain(event.AsideStream), hosts, bucket(bus.State)}
	} else {
		feed := r.feed(name)
		mirror := plain(event.AuditStream)
		mirror.Subjects, mirror.Mirror = nil, &jetstream.StreamSource{
			Name: event.AuditStream, External: &jetstream.ExternalStream{APIPrefix: originAPI},
			Consumer: &jetstream.StreamConsumerSource{Name: feed, DeliverSubject: feedSubject(feed)},
		}
		streams = append(streams, mirror)
	}
	if name.isTenant() {
		streams = append(streams, tenantStreams(s.Tenants[name.tenant()])...)
	}
	for i := range streams {
		streams[i].Replicas = len(s.Nodes)
	}
	return streams
}

// tenantStreams shares a tenant's storage out. When its part is full, output
// loses the oldest, and the others refuse more.
func tenantStreams(terms Terms) []jetstream.StreamConfig {
	files, output, input := blob.StreamConfig(string(terms.Name)), plain(event.OutputStream), plain(event.InputStream)
	// By a reply subject a tenant can have any message stored here, and then delivered
	// into the stream of runs under that subject. So none here may name another tenant.
	output.Subjects, input.Subjects = []string{terms.Name.Every().OutputSubject()}, []string{terms.Name.Every().InputSubject()}
	twentieth := int64(terms.Storage / 20)
	files.MaxBytes, output.MaxBytes, input.MaxBytes = 15*twentieth, 4*twentieth, twentieth
	secrets := bucket(bus.Secrets)
	secrets.MaxMsgSize, secrets.MaxBytes, secrets.DenyPurge, secrets.AllowRollup = 32<<10, 16<<20, false, true
	return []jetstream.StreamConfig{files, output, input, secrets}
}

func plain(name string) jetstream.StreamConfig {
	all := bus.Streams()
	return all[slices.IndexFunc(all, func(c jetstream.StreamConfig) bool { return c.Name == name })]
}

// bucket is a KV bucket without roll-ups, by which the writer of one key could erase all.
func bucket(b bus.Bucket) jetstream.StreamConfig {
	return jetstream.StreamConfig{
		Name: b.Stream(), Subjects: []string{b.Subject(">")}, MaxMsgsPerSubject: 1,
		Discard: jetstream.DiscardNew, DenyDelete: true, DenyPurge: true,
	}
}

// feedConfig describes the consumer, in the services' account, that fills an account's mirror.
func feedConfig(r root, name accountName) jetstream.ConsumerConfig {
	config := jetstream.ConsumerConfig{
		Durable: r.feed(name), Description: "fills the mirror of " + string(name), DeliverSubject: feedSubject(r.feed(name)),
		AckPolicy: jetstream.AckFlowControlPolicy, FlowControl: true, IdleHeartbeat: time.Second, MaxAckPending: 4096,
	}
	if tenant := name.tenant(); tenant != "" {
		config.FilterSubjects = []string{tenant.Every().AuditSubject(), event.KeysSubject}
	}
	return config
}

// ensure creates a stream, or changes what the operator's commands can change of one.
func ensure(ctx context.Context, js jetstream.JetStream, want jetstream.StreamConfig) error {
	stream, err := js.Stream(ctx, want.Name)
	switch {
	case errors.Is(err, jetstream.ErrStreamNotFound):
		_, err = js.CreateStream(ctx, want)
	case err == nil && want.MaxBytes != 0 && want.MaxBytes != stream.CachedInfo().Config.MaxBytes:
		have := stream.CachedInfo().Config
		have.MaxBytes = want.MaxBytes
		_, err = js.UpdateStream(ctx, have)
	}
	if err != nil {
		return fmt.Errorf("preparing the stream %s: %w", want.Name, err)
	}
	return nil
}
