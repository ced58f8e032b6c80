package perimeter

import (
	"time"

	"github.com/rs/zerolog"

	"github.com/bailey-runtime/bailey/internal/secrets"
	"github.com/bailey-runtime/bailey/schemas/event"
	"github.com/bailey-runtime/bailey/schemas/fold"
)

const sweepLoansEvery = time.Minute

// loans forgets the secrets that were lent to runs, once those have ended.
type loans struct {
	store secrets.Store
	log   zerolog.Logger
	// borrowers are the open runs that name a secret.
	borrowers map[event.Key]bool
	swept     time.Time
}

func (l *loans) review(open []*fold.Run, now time.Time) {
	before := l.borrowers
	l.borrowers = map[event.Key]bool{}
	for _, run := range open {
		if len(run.Request.Manifest.Secrets) > 0 {
			l.borrowers[run.Key] = true
		}
	}
	for key := range before {
		if !l.borrowers[key] {
			l.report(l.store.Release(key))
		}
	}
	// For runs that ended unseen, and clients that died before they asked for theirs.
	if now.Sub(l.swept) > sweepLoansEvery {
		l.swept = now
		l.report(l.store.Sweep(func(key event.Key) bool { return l.borrowers[key] }))
	}
}

func (l *loans) report(err error) {
	if err != nil {
		l.log.Error().Err(err).Msg("could not remove a secret that was lent to a run")
	}
}
