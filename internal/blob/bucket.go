package blob

import (
	"bytes"
	"cmp"
	"context"
	"encoding/base64"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"

	"github.com/bailey-runtime/bailey/internal/lazy"
	"github.com/bailey-runtime/bailey/schemas/problem"
)

var (
	tenantPattern = lazy.Regexp(`^[a-z0-9][a-z0-9_-]{0,31}$`)
	// A token from the store goes into filters, where a wildcard would make a
	// purge take everything.
	tokenPattern = lazy.Regexp(`^[A-Za-z0-9_=-]{1,512}$`)
)

// Bucket is the name of a tenant's object store.
func Bucket(tenant string) string { return "bailey-blobs-" + tenant }

func checkTenant(tenant string) error {
	if !tenantPattern().MatchString(tenant) {
		return problem.Invalid("tenant_invalid", "%.80q is not the name of a tenant", tenant).
			Fix("Use 1 to 32 lowercase letters, digits, '_' and '-', starting with a letter or digit.")
	}
	return nil
}

// Ensure creates a tenant's object store. One that exists keeps its settings.
func Ensure(ctx context.Context, js jetstream.JetStream, tenant string) error {
	if err := checkTenant(tenant); err != nil {
		return err
	}
	// In a fleet only the operator may create one, and a denial takes a time-out to notice.
	if _, err := openBucket(ctx, js, tenant, time.Minute); !problem.Is(err, ReasonNoStore) {
		return err
	}
	_, err := js.CreateObjectStore(ctx, jetstream.ObjectStoreConfig{Bucket: Bucket(tenant), Description: "Bailey workspaces and checkpoints"})
	if err != nil && !errors.Is(err, jetstream.ErrBucketExists) {
		return fmt.Errorf("creating the blob store of tenant %s: %w", tenant, err)
	}
	return nil
}

// StreamConfig describes the stream behind a tenant's object store, for whoever sets its replicas and size.
func StreamConfig(tenant string) jetstream.StreamConfig {
	b := bucket{name: Bucket(tenant)}
	return jetstream.StreamConfig{
		Name: "OBJ_" + b.name, Subjects: []string{b.chunkSubject(">"), "$O." + b.name + ".M.>"},
		Discard: jetstream.DiscardNew, AllowRollup: true, AllowDirect: true, DenyDelete: true,
	}
}

// bucket uses an object store through its stream. The client library's own
// List and Get wait for ever on an object with broken metadata or a missing
// chunk, and need the right to create consumers.
type bucket struct {
	js       jetstream.JetStream
	name     string
	stream   jetstream.Stream
	patience time.Duration
}

func openBucket(ctx context.Context, js jetstream.JetStream, tenant string, patience time.Duration) (*bucket, error) {
	if err := checkTenant(tenant); err != nil {
		return nil, err
	}
	b := &bucket{js: js, name: Bucket(tenant), patience: patience}
	err := b.exchange(ctx, func(ctx context.Context) (err error) {
		b.stream, err = js.Stream(ctx, "OBJ_"+b.name)
		return err
	})
	if errors.Is(err, jetstream.ErrStreamNotFound) {
		return nil, problem.Missing(ReasonNoStore, "this server has no blob store for tenant %s", tenant).
			Fix("Check the tenant's name, and that Bailey's services run against this server.")
	} else if err != nil {
		return nil, fmt.Errorf("opening the blob store: %w", err)
	}
	return b, nil
}

func (b *bucket) metaSubject(name string) string {
	return "$O." + b.name + ".M." + base64.URLEncoding.EncodeToString([]byte(name))
}

func (b *bucket) chunkSubject(nuid string) string { return "$O." + b.name + ".C." + nuid }

// inventory is what a bucket held at one moment.
type inventory struct {
	at      time.Time // by the server's clock
	objects map[string]bool
	chunks  map[string]uint64 // how many, by the NUID of their object
}

func (inv inventory) named(prefix string) []string {
	var names []string
	for name := range inv.objects {
		if strings.HasPrefix(name, prefix) {
			names = append(names, name)
		}
	}
	slices.Sort(names)
	return names
}

func (b *bucket) list(ctx context.Context) (inventory, error) {
	// The server pages longer answers, and a removal between two pages would
	// hide a subject.
	const page = 100_000
	var info *jetstream.StreamInfo
	err := b.exchange(ctx, func(ctx context.Context) (err error) {
		info, err = b.stream.Info(ctx, jetstream.WithSubjectFilter(">"))
		for err == nil && len(info.State.Subjects) >= page && uint64(len(info.State.Subjects)) != info.State.NumSubjects {
			info, err = b.stream.Info(ctx, jetstream.WithSubjectFilter(">"))
		}
		if err == nil && info.Config.Replicas > 1 && (info.Cluster == nil || info.Cluster.Leader == "") {
			return errLeaderless // Any replica answers then, however far behind.
		}
		return err
	})
	if err != nil {
		return inventory{}, fmt.Errorf("listing the blob store: %w", err)
	}
	inv := inventory{at: info.TimeStamp, objects: map[string]bool{}, chunks: map[string]uint64{}}
	for subject, count := range info.State.Subjects {
		if nuid, ok := strings.CutPrefix(subject, b.chunkSubject("")); ok && tokenPattern().MatchString(nuid) {
			inv.chunks[nuid] = count
		} else if token, ok := strings.CutPrefix(subject, b.metaSubject("")); ok {
			if name, err := base64.URLEncoding.DecodeString(token); err == nil && b.metaSubject(string(name)) == subject {
				inv.objects[string(name)] = true
			}
		}
	}
	return inv, nil
}

// query asks for the first message on a subject at or after a sequence, or for
// the last one.
type query struct {
	Sequence uint64 `json:"seq,omitempty"`
	NextFor  string `json:"next_by_subj,omitempty"`
	LastFor  string `json:"last_by_subj,omitempty"`
}

type message struct {
	Sequence uint64    `json:"seq"`
	Time     time.Time `json:"time"`
	Data     []byte    `json:"data"`
}

// read returns nil if there is no such message. It is for messages that never
// change, which any replica that has them may serve.
func (b *bucket) read(ctx context.Context, q query) (*message, error) {
	if b.js.Options().APIPrefix != "" {
		// A fleet's services have no direct get: it would put a body of their choosing on any subject.
		return b.readLeader(ctx, q)
	}
	direct, cancel := context.WithTimeout(ctx, firstTry)
	defer cancel()
	var raw *jetstream.RawStreamMsg
	var err error
	if q.LastFor != "" {
		raw, err = b.stream.GetLastMsgForSubject(direct, q.LastFor)
	} else {
		raw, err = b.stream.GetMsg(direct, q.Sequence, jetstream.WithGetMsgSubject(q.NextFor))
	}
	if err != nil {
		return b.readLeader(ctx, q)
	}
	return &message{raw.Sequence, raw.Time, raw.Data}, nil
}

// readLeader is read for answers that must not be stale.
func (b *bucket) readLeader(ctx context.Context, q query) (found *message, err error) {
	err = b.exchange(ctx, func(ctx context.Context) (err error) {
		found, err = b.askLeader(ctx, q)
		return err
	})
	return found, err
}

func (b *bucket) askLeader(ctx context.Context, q query) (*message, error) {
	options := b.js.Options()
	api := strings.TrimSuffix(cmp.Or(options.APIPrefix, jetstream.DefaultAPIPrefix), ".")
	if options.Domain != "" {
		api = "$JS." + options.Domain + ".API"
	}
	request, err := json.Marshal(q)
	if err != nil {
		return nil, err
	}
	reply, err := b.js.Conn().RequestWithContext(ctx, api+".STREAM.MSG.GET.OBJ_"+b.name, request)
	if err != nil {
		return nil, fmt.Errorf("reading the blob store: %w", err)
	}
	var answer struct {
		Message message             `json:"message"`
		Error   *jetstream.APIError `json:"error"`
	}
	switch err := json.Unmarshal(reply.Data, &answer); {
	case err != nil:
		return nil, fmt.Errorf("reading the blob store: %w", err)
	case answer.Error == nil:
		return &answer.Message, nil
	case answer.Error.ErrorCode == jetstream.JSErrCodeMessageNotFound:
		return nil, nil
	}
	return nil, fmt.Errorf("reading the blob store: %w", answer.Error)
}

// describe returns an object's metadata, or the zero value if it has none that
// can be understood.
func (b *bucket) describe(ctx context.Context, name string) (jetstream.ObjectInfo, error) {
	var info jetstream.ObjectInfo
	meta, err := b.read(ctx, query{LastFor: b.metaSubject(name)})
	if meta == nil || json.Unmarshal(meta.Data, &info) != nil || info.Deleted {
		return jetstream.ObjectInfo{}, err
	}
	return info, nil
}

// publish stores one message, and returns its sequence. It may store it
// twice, unless the options expect a sequence.
func (b *bucket) publish(ctx context.Context, msg *nats.Msg, opts ...jetstream.PublishOpt) (uint64, error) {
	var ack *jetstream.PubAck
	err := b.exchange(ctx, func(ctx context.Context) (err error) {
		ack, err = b.js.PublishMsg(ctx, msg, opts...)
		return err
	})
	if api, ok := errors.AsType[*jetstream.APIError](err); ok && strings.Contains(api.Description, "maximum bytes exceeded") {
		return 0, problem.Refused(ReasonFull, "the tenant's files have filled its storage").
			Fix("run `bailey gc`, or have the operator raise it with `bailey cluster set tenant NAME --storage SIZE`")
	}
	if err != nil {
		return 0, fmt.Errorf("writing to the blob store: %w", err)
	}
	return ack.Sequence, nil
}

// append adds a chunk, once, to a subject that nobody else writes and whose last sequence is given.
func (b *bucket) append(ctx context.Context, subject string, chunk []byte, last uint64) (uint64, error) {
	sequence, err := b.publish(ctx, &nats.Msg{Subject: subject, Data: chunk}, jetstream.WithExpectLastSequencePerSubject(last))
	if api, ok := errors.AsType[*jetstream.APIError](err); ok && api.ErrorCode == jetstream.JSErrCodeStreamWrongLastSequence {
		// An earlier try was stored with its answer lost.
		if stored, _ := b.readLeader(ctx, query{LastFor: subject}); stored != nil && stored.Sequence > last && bytes.Equal(stored.Data, chunk) {
			return stored.Sequence, nil
		}
	}
	return sequence, err
}

func (b *bucket) publishMeta(ctx context.Context, info jetstream.ObjectInfo, opts ...jetstream.PublishOpt) (uint64, error) {
	data, err := json.Marshal(info)
	if err != nil {
		return 0, err
	}
	header := nats.Header{jetstream.MsgRollup: {jetstream.MsgRollupSubject}}
	return b.publish(ctx, &nats.Msg{Subject: b.metaSubject(info.Name), Header: header, Data: data}, opts...)
}

// purge removes a subject's messages; those before a sequence, unless it is 0.
func (b *bucket) purge(ctx context.Context, subject string, before uint64) error {
	err := b.exchange(ctx, func(ctx context.Context) error {
		return b.stream.Purge(ctx, jetstream.WithPurgeSubject(subject), jetstream.WithPurgeSequence(before))
	})
	if err != nil {
		return fmt.Errorf("deleting from the blob store: %w", err)
	}
	return nil
}
