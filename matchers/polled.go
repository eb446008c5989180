package matchers

import (
	"runtime"
	"strings"
)

// underAsyncAssertion reports whether Eventually or Consistently is among the callers. Gomega's own hook,
// MatchMayChangeInTheFuture, misses function actuals, g.Expect and matchers that wrap others.
func underAsyncAssertion() bool {
	callers := make([]uintptr, 64)
	n := runtime.Callers(0, callers)
	for ; n == len(callers); n = runtime.Callers(0, callers) {
		callers = make([]uintptr, 2*n)
	}
	frames := runtime.CallersFrames(callers[:n])
	for more := true; more; {
		var frame runtime.Frame
		if frame, more = frames.Next(); strings.Contains(frame.Function, "github.com/onsi/gomega/internal.(*AsyncAssertion)") {
			return true
		}
	}
	return false
}
