// Package route is the one matcher of HTTP requests.
package route

import (
	"github.com/bailey-runtime/bailey/schemas/egress"
	"github.com/bailey-runtime/bailey/schemas/money"
)

// Method is an HTTP method, in upper case.
type Method string

// Pattern matches a path: * stands for one segment, and a final ** for any number.
type Pattern string

// Scope is a set of requests. No methods means all, and no path means all.
type Scope struct {
	Host    egress.Entry `json:"host"`
	Methods []Method     `json:"methods,omitempty"`
	Path    Pattern      `json:"path,omitempty"`
}

// Rule allows the requests in its scope, or refuses them by its class.
type Rule struct {
	Scope
	Class Class `json:"class,omitzero"`
	// Price is charged for each request. Zero says that the request is free.
	Price *money.Amount `json:"price,omitempty"`
}

// Rules are in no order.
type Rules []Rule

// Request is what rules are matched against.
type Request struct {
	To     egress.Destination
	Method Method
	// Path is as it was sent, escapes and all, without the query.
	Path string
}
