package faultproxy

import (
	"net/http"
	"net/url"
	"slices"
	"strings"
)

// Request is a request as RBAC would put it.
type Request struct {
	// Verb is "list", "watch", "get", "delete" and so on, or "discover".
	Verb string
	// Resource is a plural with no group, such as "pods" or "pods/log".
	Resource string
	Query    url.Values
}

func (r Request) String() string { return r.Verb + " " + r.Resource }

func describe(r *http.Request) Request {
	request := Request{Verb: strings.ToLower(r.Method), Query: r.URL.Query()}
	parts, prefix := strings.Split(strings.Trim(r.URL.Path, "/"), "/"), len([]string{"apis", "group", "version"})
	if parts[0] == "api" {
		prefix--
	}
	if len(parts) <= prefix {
		request.Verb = "discover"
		return request
	}
	if parts = parts[prefix:]; len(parts) > 2 && parts[0] == "namespaces" {
		parts = parts[2:]
	}
	request.Resource = parts[0]
	switch {
	case len(parts) > 2:
		request.Resource += "/" + parts[2]
	case len(parts) == 2 || r.Method != http.MethodGet:
	case request.Query.Get("watch") == "true":
		request.Verb = "watch"
	default:
		request.Verb = "list"
	}
	return request
}

// Match picks requests.
type Match func(Request) bool

// All matches every request.
func All(Request) bool { return true }

// Verb matches the requests with that verb for any of the resources, or for any resource if none is given.
func Verb(verb string, resources ...string) Match {
	return func(r Request) bool {
		return r.Verb == verb && (len(resources) == 0 || slices.Contains(resources, r.Resource))
	}
}

// Watches is [Verb] for watches, streaming lists included.
func Watches(resources ...string) Match { return Verb("watch", resources...) }

// Lists is [Verb] for lists.
func Lists(resources ...string) Match { return Verb("list", resources...) }

// StreamingLists matches the watches that begin with the present state.
func StreamingLists(r Request) bool { return r.Query.Get("sendInitialEvents") == "true" }
