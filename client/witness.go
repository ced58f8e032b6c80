package client

import (
	"context"
	"time"

	"github.com/bailey-runtime/bailey/internal/witness"
	"github.com/bailey-runtime/bailey/schemas/problem"
)

// witnessPoll is how often a witness looks for a new head.
const witnessPoll = time.Second

// WitnessReport is a head that a witness has checked and cosigned.
type WitnessReport = witness.Report

// WitnessOptions configure a witness.
type WitnessOptions struct {
	// State is its file, which holds its secret key. The cosigned checkpoint and any evidence go beside it.
	State string
	// Once ends it after one check of the whole log.
	Once bool
	// Recheck is how often it computes the whole tree again.
	Recheck time.Duration
	// Patience is how long the log may be unreadable, behind or unsigned before that is an alarm.
	Patience time.Duration
	// Accept names a kept head, as an alarm did, that may be given up.
	Accept string
	// Cosigned is told of the first check, and then of each new head. Doubted is told when a doubt begins.
	Cosigned func(WitnessReport) error
	Doubted  func(error)
}

// Witness checks and cosigns the log's heads until ctx ends. It returns an error of
// class PreconditionFailed if the log contradicts itself or its past, or stays silent.
func (c *Client) Witness(ctx context.Context, options WitnessOptions) error {
	source, err := c.wholeLog()
	if err != nil {
		return err
	}
	w, err := witness.Open(source, witness.Config{State: options.State, Patience: options.Patience, Grace: headGrace, Accept: options.Accept})
	if err != nil {
		return err
	}
	defer w.Close()
	var told WitnessReport
	var recomputed time.Time
	for doubting := false; ; {
		depth := witness.New
		if time.Since(recomputed) >= options.Recheck {
			depth = witness.Whole
		}
		report, err := w.Check(ctx, depth, time.Now())
		switch {
		case err == nil:
			if depth == witness.Whole {
				recomputed = time.Now()
			}
			if doubting = false; report.Checkpoint != told.Checkpoint || report.Key != told.Key {
				told, err = report, options.Cosigned(report)
			}
		case problem.Is(err, LogBehind) && c.bus.Conn.IsClosed():
			return c.explain(err)
		case problem.Is(err, LogBehind) && !options.Once:
			if !doubting && options.Doubted != nil {
				options.Doubted(err)
			}
			doubting, err = true, nil
		}
		if err != nil || options.Once {
			return err
		}
		select {
		case <-ctx.Done():
			return context.Cause(ctx)
		case <-time.After(witnessPoll):
		}
	}
}

// headGrace is a few times what the auditor takes to sign a head over new lines.
const headGrace = 5 * time.Second
