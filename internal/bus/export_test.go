package bus

import (
	"testing"
	"time"
)

// ReapConsumersAfter has the server drop idle consumers sooner, for one test.
func ReapConsumersAfter(t *testing.T, d time.Duration) {
	before := idleConsumer
	idleConsumer = d
	t.Cleanup(func() { idleConsumer = before })
}
