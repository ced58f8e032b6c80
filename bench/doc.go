// Package bench measures the control plane: the five real services on a real
// NATS server that syncs every write, with a rung that runs nothing.
// They share one process, and so check each message once, which a fleet does not.
// docs/placement.md has the method and the figures.
package bench
