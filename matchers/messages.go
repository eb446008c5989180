package matchers

import (
	"errors"
	"fmt"
	"strings"

	"github.com/allpods/allpods/internal/text"
	"github.com/allpods/allpods/internal/wait"
)

type messages struct{ failure, negated string }

// word builds the message of a match that has ended, so that asking for it later needs no I/O. failure is nil after a success.
func (c check) word(session *wait.Session, failure *wait.Failure) *messages {
	state := session.State()
	if failure != nil {
		state = session.Explain()
	}
	summary, details := state.Summary(), session.Details(state)
	if c.summary != nil && state.Exists {
		summary = c.summary()
	}
	if c.detailsFirst {
		details = c.details() + details
	} else if c.details != nil {
		details += c.details()
	}
	if failure == nil {
		return &messages{negated: headline("%s %s, and should not: %s", state.Subject, c.holds, summary) + details}
	}
	if failure.Why != "" {
		summary = strings.TrimSpace(summary + " (" + failure.Why + ")")
	}
	if errors.Is(failure, wait.ErrGaveUp) && c.canGiveUp {
		details += "\n  to turn off giving up early, use .WithoutFailFast()"
	}
	return &messages{failure: headline("%s %s: %s", state.Subject, c.fails, summary) + details}
}

func headline(format, subject, verdict, summary string) string {
	return strings.TrimSpace(text.Line(fmt.Sprintf(format, subject, verdict, summary)))
}

// FailureMessage returns what the latest match found. It does not block.
func (b base) FailureMessage(any) string {
	return b.message(func(m *messages) string { return m.failure })
}

// NegatedFailureMessage returns what the latest match found. It does not block.
func (b base) NegatedFailureMessage(any) string {
	return b.message(func(m *messages) string { return m.negated })
}

func (b base) message(pick func(*messages) string) string {
	if b.messages != nil {
		if latest := b.messages.Load(); latest != nil && pick(latest) != "" {
			return pick(latest)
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
