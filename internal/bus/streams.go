package bus

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/nats-io/nats.go/jetstream"

	"github.com/bailey-runtime/bailey/schemas/event"
	"github.com/bailey-runtime/bailey/schemas/problem"
)

// Bucket names a KV bucket. Values are written to its subjects directly,
// because the KV API has no room for a signature.
type Bucket string

// The buckets.
const (
	// Hosts holds each perimeter's lease.
	Hosts Bucket = "bailey_hosts"
	// State holds how far each service has read, and the public keys.
	State Bucket = "bailey_state"
	// Secrets, in a fleet, is in each tenant's account, and holds its sealed secrets.
	Secrets Bucket = "bailey_secrets"
)

// Stream is the stream behind the bucket.
func (b Bucket) Stream() string { return "KV_" + string(b) }

// Subject is where the value of key is stored.
func (b Bucket) Subject(key string) string { return "$KV." + string(b) + "." + key }

// KeyringKey is the key in State under which the auditor announces the public keys.
const KeyringKey = "keyring.v1"

const (
	// InputWindow is how many chunks of stdin may wait for a program. Past it
	// the bus refuses more, so an endless input cannot fill the disk.
	InputWindow = 32
	// MaxLease is the longest lease period, and half the time for which the
	// bucket keeps a lease that is not renewed.
	MaxLease = time.Minute

	headerRoom    = 4 << 10
	maxAsideNotes = 10_000
	layoutKey     = "bailey.layout"
	layoutVersion = "1"
)

// Streams describes the streams that are no bucket, as one server keeps them.
func Streams() []jetstream.StreamConfig {
	streams := []jetstream.StreamConfig{
		{
			Name: event.RunsStream, Subjects: []string{"bailey.request.*.*", "bailey.event.*.*.*"},
			MaxMsgSize: event.MaxSize, DenyDelete: true, DenyPurge: true,
		},
		{Name: event.AuditStream, Subjects: []string{"bailey.audit.*.*"}, DenyDelete: true, DenyPurge: true},
		{Name: event.OutputStream, Subjects: []string{"bailey.output.*.*"}, MaxMsgSize: event.MaxChunkSize + headerRoom},
		{
			Name: event.InputStream, Subjects: []string{"bailey.input.*.*"}, MaxMsgSize: event.MaxChunkSize + headerRoom,
			MaxMsgsPerSubject: InputWindow, Discard: jetstream.DiscardNew, DiscardNewPerSubject: true,
		},
		{
			Name: event.AsideStream, Subjects: []string{"bailey.aside.*"}, MaxMsgSize: 2 * headerRoom,
			MaxMsgs: maxAsideNotes, DenyDelete: true, DenyPurge: true,
		},
	}
	for i := range streams {
		streams[i].Metadata = map[string]string{layoutKey: layoutVersion}
	}
	return streams
}

// Ensure creates the streams and buckets that are missing. It never changes
// one that exists, so an operator may add replicas.
func (b *Bus) Ensure(ctx context.Context) error {
	for _, config := range Streams() {
		stream, err := b.JS.Stream(ctx, config.Name)
		if errors.Is(err, jetstream.ErrStreamNotFound) {
			stream, err = b.JS.CreateStream(ctx, config)
		}
		if err != nil {
			return fmt.Errorf("preparing the stream %s: %w", config.Name, err)
		}
		if found := stream.CachedInfo().Config.Metadata[layoutKey]; found != layoutVersion {
			return problem.Refused("unknown_layout", "the stream %s has layout version %q, and this Bailey reads version %s", config.Name, found, layoutVersion).
				Fix("use the Bailey that made it, or a newer one")
		}
	}
	for _, config := range []jetstream.KeyValueConfig{{Bucket: string(Hosts), TTL: 2 * MaxLease}, {Bucket: string(State)}} {
		_, err := b.JS.KeyValue(ctx, config.Bucket)
		if errors.Is(err, jetstream.ErrBucketNotFound) {
			_, err = b.JS.CreateKeyValue(ctx, config)
		}
		if err != nil {
			return fmt.Errorf("preparing the bucket %s: %w", config.Bucket, err)
		}
	}
	return nil
}

// Purge removes a subject's messages below a sequence, or all of them if it
// is zero. The streams of runs and audit refuse.
func (b *Bus) Purge(ctx context.Context, stream, subject string, below uint64) error {
	s, err := b.JS.Stream(ctx, stream)
	if err != nil {
		return err
	}
	return s.Purge(ctx, jetstream.WithPurgeSubject(subject), jetstream.WithPurgeSequence(below))
}

// State returns the stream's size and last sequence, with the subjects that
// match filter if there is one.
func (b *Bus) State(ctx context.Context, stream, filter string) (jetstream.StreamState, error) {
	s, err := b.JS.Stream(ctx, stream)
	if err != nil {
		return jetstream.StreamState{}, err
	}
	info := s.CachedInfo()
	if filter != "" {
		if info, err = s.Info(ctx, jetstream.WithSubjectFilter(filter)); err != nil {
			return jetstream.StreamState{}, err
		}
	}
	return info.State, nil
}
