// Package health tells what a custom object's own status says. It is a pure function of the object, and sees no pods.
//
// It can only veto: an object with no [Veto] still has to show its pods. So a convention that does not fit some
// kind delays a pass and never causes one, and its message names the KindRule hook that overrules it.
//
// conventions.go applies the conventions of polarity.go, phases.go and counters.go, after that of generation.go. They name
// no vendor's field, and take the meaning of words from words.go. What one project means is in a file kind_*.go. docs/kinds.md has both tables.
package health
