package stage

import (
	"slices"
	"strings"
	"time"

	"github.com/onsi/gomega/types"
)

// Wait is a matcher at work in the background, as under Expect.
type Wait struct {
	s       *Stage
	done    chan struct{}
	passed  bool
	err     error
	message string
	// Took is set once the verdict is known.
	Took time.Duration
}

// Start begins to match, and returns at once.
func (s *Stage) Start(actual any, matcher types.GomegaMatcher) *Wait {
	w := &Wait{s: s, done: make(chan struct{})}
	began := time.Now()
	go func() {
		defer close(w.done)
		w.passed, w.err = matcher.Match(actual)
		w.Took = time.Since(began)
		switch {
		case w.err != nil:
			w.message = "error: " + w.err.Error()
		case w.passed:
			w.message = "a pass: " + matcher.NegatedFailureMessage(actual)
		default:
			w.message = matcher.FailureMessage(actual)
		}
	}()
	return w
}

// EndsWithin reports whether there is a verdict after at most d.
func (w *Wait) EndsWithin(d time.Duration) bool {
	select {
	case <-w.done:
		return true
	case <-time.After(d):
		return false
	}
}

// KeepsWaiting fails the test if there is a verdict now, or within [Brief].
func (w *Wait) KeepsWaiting() *Wait {
	w.s.T.Helper()
	w.goesOnFor(Brief)
	return w
}

func (w *Wait) goesOnFor(d time.Duration) {
	w.s.T.Helper()
	if w.EndsWithin(d) {
		w.s.T.Fatalf("want the wait to go on, got %s", w.message)
	}
}

func (w *Wait) end() {
	w.s.T.Helper()
	if !w.EndsWithin(Patience) {
		w.s.T.Fatalf("no verdict after %s", Patience)
	}
}

// Passes waits for the verdict, which must be true.
func (w *Wait) Passes() *Wait {
	w.s.T.Helper()
	if w.end(); !w.passed || w.err != nil {
		w.s.T.Fatalf("want a pass, got %s", w.message)
	}
	return w
}

// Fails waits for the verdict, which must be false with no error, and returns the message, which must have the words.
func (w *Wait) Fails(words ...string) string {
	w.s.T.Helper()
	if w.end(); w.passed || w.err != nil || !mentions(w.message, words) {
		w.s.T.Fatalf("want a failure that mentions %q, got %s", words, w.message)
	}
	w.s.T.Log(w.message)
	return w.message
}

// Errs waits for the verdict, which must be an error that has the words.
func (w *Wait) Errs(words ...string) *Wait {
	w.s.T.Helper()
	if w.end(); w.err == nil || !mentions(w.message, words) {
		w.s.T.Fatalf("want an error that mentions %q, got %s", words, w.message)
	}
	w.s.T.Log(w.message)
	return w
}

// Err returns the matcher's error, once the verdict is known.
func (w *Wait) Err() error { return w.err }

// Fails is [Wait.Fails] for a cluster that is still on its way to the state that the words describe:
// it matches again until the message has them. A pass or an error on the way fails the test.
func (s *Stage) Fails(actual any, matcher types.GomegaMatcher, words ...string) string {
	s.T.Helper()
	for began := time.Now(); ; time.Sleep(250 * time.Millisecond) {
		w := s.Start(actual, matcher)
		if w.end(); w.passed || w.err != nil || mentions(w.message, words) || time.Since(began) > Patience/2 {
			return w.Fails(words...)
		}
	}
}

// mentions ignores case, so that a sentence may start with any of the words.
func mentions(message string, words []string) bool {
	return !slices.ContainsFunc(words, func(word string) bool {
		return !strings.Contains(strings.ToLower(message), strings.ToLower(word))
	})
}
