package bus

import (
	"context"
	"encoding/json"
	"fmt"
	"maps"
	"slices"
	"time"

	"github.com/nats-io/nats.go/jetstream"
)

// call asks the JetStream API, and reads of its answer only what Answer has.
func call[Answer any](ctx context.Context, b *Bus, subject string, request []byte) (answer Answer, err error) {
	ctx, cancel := context.WithTimeout(ctx, callTimeout)
	defer cancel()
	reply, err := b.Conn.RequestWithContext(ctx, subject, request)
	if err != nil {
		return answer, err
	}
	var refused struct{ Error *jetstream.APIError }
	if err := json.Unmarshal(reply.Data, &refused); err != nil {
		return answer, err
	}
	if refused.Error != nil {
		return answer, refused.Error
	}
	err = json.Unmarshal(reply.Data, &answer)
	return answer, err
}

// Outline is what a check of a stream needs to know of it.
type Outline struct {
	Created time.Time
	State   struct {
		LastSeq uint64 `json:"last_seq"`
	}
	Config struct{ Mirror *struct{} }
	// Mirror says how long ago a mirror heard from its source, or less than zero if it never has.
	Mirror *struct{ Active time.Duration }
}

// Outline describes a stream.
func (b *Bus) Outline(ctx context.Context, stream string) (Outline, error) {
	return call[Outline](ctx, b, b.api+"STREAM.INFO."+stream, nil)
}

// Subjects lists, in order, those that match a filter and hold a message.
func (b *Bus) Subjects(ctx context.Context, stream, filter string) (subjects []string, err error) {
	for {
		page, err := call[struct {
			Total int
			State struct{ Subjects map[string]uint64 }
		}](ctx, b, b.api+"STREAM.INFO."+stream, fmt.Appendf(nil, `{"subjects_filter":%q,"offset":%d}`, filter, len(subjects)))
		if err != nil {
			return nil, err
		}
		subjects = slices.AppendSeq(subjects, maps.Keys(page.State.Subjects))
		if len(subjects) >= page.Total || len(page.State.Subjects) == 0 {
			slices.Sort(subjects)
			return slices.Compact(subjects), nil
		}
	}
}
