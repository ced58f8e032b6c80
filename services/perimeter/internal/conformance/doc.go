// Package conformance holds the tests that every rung must pass. They run real
// programs in real boxes, and try each wall from both sides.
//
// Run as root, the suite runs itself again as an unprivileged user, and both
// ways in an emulated machine that has cgroup version 2.
package conformance
