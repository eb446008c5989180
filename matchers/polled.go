package matchers

import (
	"regexp"
	"runtime"
)

// underAsyncAssertion reports whether Eventually or Consistently is among the callers. Gomega's own hook,
// MatchMayChangeInTheFuture, misses function actuals, g.Expect and matchers that wrap others.
func underAsyncAssertion() bool { return calledBy(asyncFrame) }

// underNegation reports whether NotTo, ShouldNot or Not is among the callers. Gomega does not tell a matcher.
func underNegation() bool { return calledBy(negatingFrame) }

var (
	asyncFrame    = regexp.MustCompile(`github\.com/onsi/gomega/internal\.\(\*AsyncAssertion\)`)
	negatingFrame = regexp.MustCompile(`github\.com/onsi/gomega/.*(\)\.(NotTo|ToNot|ShouldNot)$|\(\*NotMatcher\))`)
)

func calledBy(function *regexp.Regexp) bool {
	callers := make([]uintptr, 64)
	n := runtime.Callers(0, callers)
	for ; n == len(callers); n = runtime.Callers(0, callers) {
		callers = make([]uintptr, 2*n)
	}
	frames := runtime.CallersFrames(callers[:n])
	for more := true; more; {
		var frame runtime.Frame
		frame, more = frames.Next()
		if function.MatchString(frame.Function) {
			return true
		}
	}
	return false
}
