package matchers

import (
	"strings"

	"github.com/onsi/gomega/types"

	"github.com/allpods/allpods/internal/text"
)

// innerError is an error of a matcher that the user gave. The next state of the cluster may mend it.
type innerError struct{ error }

func (e innerError) Unwrap() error { return e.error }

// innerMessage returns a given matcher's own message, indented. value is nil if it was never asked.
func innerMessage(matcher types.GomegaMatcher, value any, matched bool) string {
	if value == nil {
		return ""
	}
	message := matcher.FailureMessage
	if matched {
		message = matcher.NegatedFailureMessage
	}
	return indented(message(value))
}

func indented(message string) string {
	return strings.ReplaceAll("\n"+text.Block(message), "\n", "\n  ")
}
