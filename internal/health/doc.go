// Package health tells what a custom object's own status says. It is a pure function of the object, and sees no pods.
//
// It can only veto: an object with no [Veto] still has to show its pods. So a convention that does not fit some
// kind delays a pass and never causes one, and its message names the KindRule hook that overrules it.
//
// The conventions are in generation.go, polarity.go, phases.go and counters.go, and name no vendor's field.
// What one project means is in a file kind_*.go. docs/kinds.md has both tables.
package health
