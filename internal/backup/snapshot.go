package backup

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"time"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"
)

const (
	chunkSize = 128 << 10
	// silence is how long the server may say nothing.
	silence   = time.Minute
	spreading = 5 * time.Second
	// settling is how long it may take over a stream once it has all of it.
	settling = time.Hour
)

// shape is what the server says of a stream beside its messages.
type shape struct {
	Config json.RawMessage `json:"config"`
	State  json.RawMessage `json:"state"`
}

type answer struct {
	shape
	Error   *jetstream.APIError `json:"error"`
	Deliver string              `json:"deliver_subject"`
}

func ask(ctx context.Context, conn *nats.Conn, subject string, body []byte, limit time.Duration) (a answer, err error) {
	ctx, cancel := context.WithTimeout(ctx, limit)
	defer cancel()
	reply, err := conn.RequestWithContext(ctx, subject, body)
	// One node may name a subject before another has heard of it. Nothing was delivered, so it is safe to ask again.
	for until := time.Now().Add(spreading); errors.Is(err, nats.ErrNoResponders) && time.Now().Before(until); {
		time.Sleep(10 * time.Millisecond)
		reply, err = conn.RequestWithContext(ctx, subject, body)
	}
	if err != nil || len(reply.Data) == 0 {
		return a, err
	}
	if err := json.Unmarshal(reply.Data, &a); err != nil || a.Error == nil {
		return a, err
	}
	return a, a.Error
}

// snapshot writes a stream as it is now, with its sequences and times. nats.go has no call for this.
func snapshot(ctx context.Context, conn *nats.Conn, stream string, w io.Writer) (shape, error) {
	chunks, err := conn.SubscribeSync(conn.NewInbox())
	if err != nil {
		return shape{}, err
	}
	defer chunks.Unsubscribe() //nolint:errcheck // fails only with the connection
	reconnects := conn.Stats().Reconnects
	request := fmt.Appendf(nil, `{"deliver_subject":%q,"no_consumers":true,"chunk_size":%d}`, chunks.Subject, chunkSize)
	a, err := ask(ctx, conn, jetstream.DefaultAPIPrefix+"STREAM.SNAPSHOT."+stream, request, silence)
	for err == nil {
		var chunk *nats.Msg
		if chunk, err = next(ctx, chunks); err != nil {
			break
		}
		if len(chunk.Data) == 0 {
			if status := chunk.Header.Get("Status"); status != "" && status != "204" {
				return shape{}, fmt.Errorf("the server gave up: %s %s", status, chunk.Header.Get("Description"))
			}
			if conn.Stats().Reconnects != reconnects {
				return shape{}, errors.New("the connection broke, and a part may be missing")
			}
			return a.shape, nil
		}
		if _, err = w.Write(chunk.Data); err == nil && chunk.Reply != "" {
			err = chunk.Respond(nil)
		}
	}
	return shape{}, err
}

func next(ctx context.Context, sub *nats.Subscription) (*nats.Msg, error) {
	ctx, cancel := context.WithTimeout(ctx, silence)
	defer cancel()
	return sub.NextMsgWithContext(ctx)
}

// upload creates a stream from its snapshot.
func upload(ctx context.Context, conn *nats.Conn, stream string, s shape, r io.Reader) error {
	request, err := json.Marshal(s)
	if err != nil {
		return err
	}
	a, err := ask(ctx, conn, jetstream.DefaultAPIPrefix+"STREAM.RESTORE."+stream, request, silence)
	for chunk := make([]byte, chunkSize); err == nil; {
		var n int
		if n, err = r.Read(chunk); errors.Is(err, io.EOF) {
			_, err = ask(ctx, conn, a.Deliver, nil, settling)
			return err
		} else if err == nil {
			_, err = ask(ctx, conn, a.Deliver, chunk[:n], silence)
		}
	}
	return err
}
