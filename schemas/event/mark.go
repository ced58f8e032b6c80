package event

import (
	"strings"
	"time"

	"github.com/bailey-runtime/bailey/schemas/trust"
)

// MaxMarkedRuns is how many open runs a MarkReached lists.
const MaxMarkedRuns = 4096

// No run can have this id.
const markID RunID = "_mark"

// Mark names the tenant's marks. Any message on its RequestSubject is one, and
// the auditor answers it on its AuditSubject.
func (t Tenant) Mark() Key { return Key{Tenant: t, Run: markID} }

// ParseMark returns the tenant whose mark, or answer to one, is on this subject.
func ParseMark(subject string) (Tenant, bool) {
	tokens := strings.Split(subject, ".")
	if len(tokens) != 4 {
		return "", false
	}
	tenant := Tenant(tokens[2])
	return tenant, tenant.Validate() == nil && (subject == tenant.Mark().RequestSubject() || subject == tenant.Mark().AuditSubject())
}

// MarkReached says that all that was stored before a tenant's mark is chained.
// Whoever sees it in the audit stream, or in a mirror, has missed nothing of that.
type MarkReached struct {
	// Sequence and Time are the mark's, in the stream of runs.
	Sequence uint64    `json:"stream_seq"`
	Time     time.Time `json:"time"`
	// Open lists the tenant's runs that were open at the mark, less OpenOmitted of them.
	Open        []RunID `json:"open,omitempty"`
	OpenOmitted int     `json:"open_omitted,omitzero"`
}

func (MarkReached) kind() Kind { return kindOf[MarkReached]("mark.reached", trust.Auditor) }
