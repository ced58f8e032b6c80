package backup

import (
	"context"
	"encoding/json"
	"io"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"
)

// unfinished is the metadata that a stream has until Complete. A cluster keeps what it got of an upload that broke off.
const unfinished = "bailey.restoring"

// Restore creates the nth stream, which must not exist. It counts as unfinished until Complete.
func (d *Dir) Restore(ctx context.Context, conn *nats.Conn, n int) error {
	s := d.Streams[n]
	var config jetstream.StreamConfig
	if err := json.Unmarshal(s.Config, &config); err != nil {
		return err
	}
	if config.Metadata == nil {
		config.Metadata = map[string]string{}
	}
	config.Metadata[unfinished] = s.SHA256.String()
	marked, err := json.Marshal(config)
	if err != nil {
		return err
	}
	return d.read(n, func(r io.Reader) error { return upload(ctx, conn, s.Name, shape{Config: marked, State: s.State}, r) })
}

// Complete says of a restored stream that it is whole.
func Complete(ctx context.Context, js jetstream.JetStream, config jetstream.StreamConfig) error {
	delete(config.Metadata, unfinished)
	_, err := js.UpdateStream(ctx, config)
	return err
}

// Began reports whether a stream on the server is what an unfinished Restore of s left.
func (s Stream) Began(config jetstream.StreamConfig) bool {
	return config.Metadata[unfinished] == s.SHA256.String()
}

// LastSeq is the sequence of the stream's last message.
func (s Stream) LastSeq() uint64 {
	var state struct {
		LastSeq uint64 `json:"last_seq"`
	}
	_ = json.Unmarshal(s.State, &state) // the server refuses a state that cannot be read
	return state.LastSeq
}
