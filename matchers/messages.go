package matchers

import (
	"errors"
	"fmt"
	"slices"
	"strings"
	"sync"

	"github.com/onsi/gomega/types"

	"github.com/allpods/allpods/internal/text"
	"github.com/allpods/allpods/internal/wait"
)

// messages holds the latest message of each outcome for each target, since one matcher value may serve many goroutines,
// and Ginkgo's progress goroutine asks while Match runs.
type messages struct{ byKey sync.Map }

type messageKey struct {
	target  string
	matched bool
}

// keep also stores the message under no target, for a caller that asks with another value than it matched.
func (m *messages) keep(actual any, matched bool, message string) {
	m.byKey.Store(messageKey{wait.Identity(actual), matched}, message)
	m.byKey.Store(messageKey{"", matched}, message)
}

// word builds the message of a match that has ended, so that asking for it later needs no I/O. failure is nil after a success.
func (c check) word(session *wait.Session, failure *wait.Failure) string {
	state := session.State()
	if failure != nil {
		state = session.Explain()
	}
	summary, details := state.Summary(), state.Details()
	if c.summary != nil && state.Exists {
		summary = c.summary(session)
	}
	var own string
	if c.details != nil {
		own = c.details()
	}
	switch {
	case strings.Contains(details, own): // the state says it already
	case c.detailsFirst || failure == nil: // where there should have been no match, what matched is the cause
		details = own + details
	default:
		details += own
	}
	outcome := c.ifMatched + ", and should not"
	if failure != nil {
		outcome = c.ifNot
		if failure.Why != "" {
			summary = strings.TrimSpace(summary + " (" + failure.Why + ")")
		}
		if errors.Is(failure, wait.ErrGaveUp) && c.canGiveUp {
			details += "\n  to turn off giving up early, use .WithoutFailFast()"
		}
	}
	headline := text.Line(fmt.Sprintf("%s %s: %s", state.Subject, outcome, summary))
	return shortened(strings.TrimSpace(headline) + details)
}

// A message has at most 25 lines. Its cause stands at the top, and what a Gomega matcher expected at the end.
const headLines, tailLines = 16, 8

func shortened(message string) string {
	lines := strings.Split(message, "\n")
	extra := len(lines) - headLines - tailLines
	if extra <= 1 {
		return message
	}
	return strings.Join(slices.Replace(lines, headLines, headLines+extra, fmt.Sprintf("  ... %s left out", text.Count(extra, "line"))), "\n")
}

// innerMessage returns what a matcher that the user gave says of a value, for a match or for a mismatch.
func innerMessage(matcher types.GomegaMatcher, value any, matched bool) string {
	if matched {
		return matcher.NegatedFailureMessage(value)
	}
	return matcher.FailureMessage(value)
}

func indented(message string) string {
	return strings.ReplaceAll("\n"+text.Block(message), "\n", "\n  ")
}

// FailureMessage returns what the latest match of actual found. It does not block.
func (b base) FailureMessage(actual any) string { return b.message(actual, false) }

// NegatedFailureMessage returns what the latest match of actual found. It does not block.
func (b base) NegatedFailureMessage(actual any) string { return b.message(actual, true) }

func (b base) message(actual any, matched bool) string {
	for _, target := range []string{wait.Identity(actual), ""} {
		if b.messages == nil {
			break
		}
		if message, found := b.messages.byKey.Load(messageKey{target, matched}); found {
			return message.(string)
		}
	}
	return b.name + " has nothing to report"
}

// String returns the matcher's name, for the messages of And and Or.
func (b base) String() string { return b.name }

// plainError keeps Eventually from printing a dump of the error's structure below its text.
type plainError struct{ error }

func (e plainError) Error() string                { return text.Block(e.error.Error()) }
func (e plainError) FormattedGomegaError() string { return e.Error() }
func (e plainError) Unwrap() error                { return e.error }
