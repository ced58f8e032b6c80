// Package e2e tests Bailey as its users meet it: through the built binaries
// and a stock NATS client. It imports none of Bailey's code. Run `make build`
// first, or set BAILEY_BIN to the directory that holds the binaries.
package e2e
