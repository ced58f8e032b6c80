package perimeter

import (
	"context"
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"time"

	"github.com/bailey-runtime/bailey/internal/home"
	"github.com/bailey-runtime/bailey/internal/version"
	"github.com/bailey-runtime/bailey/schemas/digest"
	"github.com/bailey-runtime/bailey/schemas/host"
	"github.com/bailey-runtime/bailey/schemas/manifest"
	"github.com/bailey-runtime/bailey/services/perimeter/internal/box"
)

// hangRemembered bounds how long a boot that timed out is believed, since the host may only have been busy.
const hangRemembered = 24 * time.Hour

// probeCache remembers what is slow to find out: that a rung boots, or that it hangs.
type probeCache struct{ dir, guest string }

type remembered struct {
	// Key covers all that the result depends on, this format included.
	Key   digest.Digest  `json:"key"`
	At    time.Time      `json:"at"`
	Offer host.RungOffer `json:"offer"`
}

func (c probeCache) probe(ctx context.Context, name manifest.Rung, rung box.Rung, fresh bool) host.RungOffer {
	costly, ok := rung.(box.Costly)
	if !ok {
		return rung.Probe(ctx)
	}
	fingerprint, gap := costly.Survey()
	if gap != nil {
		return host.RungOffer{Rung: name, Gap: gap}
	}
	path := filepath.Join(c.dir, "probes", string(name)+".json")
	var known remembered
	if text, err := os.ReadFile(path); err == nil && !fresh && json.Unmarshal(text, &known) == nil &&
		known.Key == c.key(name, fingerprint) && (known.Offer.Gap == nil || time.Since(known.At) < hangRemembered) {
		return known.Offer
	}
	offer := rung.Probe(ctx)
	hung := offer.Gap != nil && offer.Gap.Reason == box.ReasonBootTimeout
	if hung {
		offer.Gap = offer.Gap.Fix("%s This result is remembered; `bailey doctor --probe` tries again.", offer.Gap.Hint)
	}
	// The cache only saves time, so a failure to keep it is none of the probe's.
	if ctx.Err() == nil && (offer.Gap == nil || hung) {
		// Again, because the probe may have fetched what the survey looks at.
		fingerprint, _ = costly.Survey()
		text, _ := json.Marshal(remembered{Key: c.key(name, fingerprint), At: time.Now(), Offer: offer})
		_ = os.MkdirAll(filepath.Dir(path), 0o700)
		_ = home.WriteFile(path, text)
	} else {
		_ = os.Remove(path)
	}
	return offer
}

// key changes with the rung's programs, Bailey's own, the user, and each boot of the host.
func (c probeCache) key(name manifest.Rung, fingerprint string) digest.Digest {
	boot, _ := os.ReadFile("/proc/sys/kernel/random/boot_id")
	guest, _ := os.ReadFile(c.guest)
	return digest.Of(fmt.Appendln(nil, "probe 1", name, version.String(), os.Geteuid(), fingerprint), boot, guest)
}
