package text

// This file is the gate. All that allpods writes passes Mask, most of it through Block or Line, and comes out
// without the values given to Conceal (values.go) and without what is a credential by its form alone (forms.go).

import (
	"cmp"
	"slices"
	"strings"
	"sync/atomic"
)

// Masked stands in the place of what is not shown.
const Masked = "(masked)"

// unmaskAsked and unmaskRefused are set by [Unmask].
var unmaskAsked, unmaskRefused atomic.Bool

// Unmask is told, for each cluster of a suite, whether it asks to have everything shown.
// Masking is off in this process while all of them have asked.
func Unmask(asked bool) {
	if asked {
		unmaskAsked.Store(true)
	} else {
		unmaskRefused.Store(true)
	}
}

// Unmasked reports whether masking is off.
func Unmasked() bool { return unmaskAsked.Load() && !unmaskRefused.Load() }

// Mask replaces each credential in s by [Masked], and changes nothing else. Its cost is linear in s.
// Call it before cutting s: half a credential is not recognised.
func Mask(s string) string {
	return replace(s, credentialsIn(s))
}

// MaskInPlace is [Mask] for text that others point into by offset: each byte of a credential becomes an asterisk.
func MaskInPlace(s string) string {
	masked := []byte(s)
	for _, found := range credentialsIn(s) {
		copy(masked[found.start:], strings.Repeat("*", found.end-found.start))
	}
	return string(masked)
}

// Clip is [Block] for text that may be too long. It masks s, and then cuts it to limit bytes and says so.
func Clip(s string, limit int) string {
	s = Block(s)
	if len(s) > limit {
		return strings.ToValidUTF8(s[:limit], "") + " [cut]"
	}
	return s
}

// Error returns err with its text passed through [Block]. errors.Is and errors.As still reach err. Nil stays nil.
func Error(err error) error {
	if err == nil {
		return nil
	}
	return &maskedError{func() error { return err }}
}

// ErrorIfNeeded is [Error] for an error that may be the caller's own: if its text is safe, it is returned itself.
func ErrorIfNeeded(err error) error {
	if err != nil && Block(err.Error()) == err.Error() {
		return err
	}
	return Error(err)
}

// maskedError holds its cause in a function, because Gomega prints the fields of an error beside its text.
type maskedError struct{ cause func() error }

func (e *maskedError) Error() string { return Block(e.cause().Error()) }
func (e *maskedError) Unwrap() error { return e.cause() }

// span is the bytes of a text from start up to end.
type span struct{ start, end int }

func credentialsIn(s string) []span {
	if Unmasked() {
		return nil
	}
	return merge(append(concealed.find(s), findByForm(s)...))
}

// merge sorts spans, and joins those that touch.
func merge(spans []span) []span {
	slices.SortFunc(spans, func(a, b span) int { return cmp.Compare(a.start, b.start) })
	var merged []span
	for _, next := range spans {
		if last := len(merged) - 1; last >= 0 && next.start <= merged[last].end {
			merged[last].end = max(merged[last].end, next.end)
		} else {
			merged = append(merged, next)
		}
	}
	return merged
}

// replace takes spans as merge returns them.
func replace(s string, spans []span) string {
	if len(spans) == 0 {
		return s
	}
	var out strings.Builder
	done := 0
	for _, found := range spans {
		out.WriteString(s[done:found.start])
		out.WriteString(Masked)
		done = found.end
	}
	out.WriteString(s[done:])
	return out.String()
}
