package text

import (
	"fmt"
	"strings"
	"time"
)

// Few is how many items of a list are named.
const Few = 3

// Count returns "1 pod" or "2 pods".
func Count(n int, noun string) string {
	if n == 1 {
		return "1 " + noun
	}
	return fmt.Sprintf("%d %ss", n, noun)
}

// FirstFew names the first of total items: "a, b, c and 4 more".
func FirstFew(items []string, total int) string {
	named := items[:min(len(items), Few)]
	if len(named) == total {
		return strings.Join(named, ", ")
	}
	return fmt.Sprintf("%s and %d more", strings.Join(named, ", "), total-len(named))
}

// Duration rounds d to what a reader cares about.
func Duration(d time.Duration) time.Duration {
	switch {
	case d >= 10*time.Second:
		return d.Round(time.Second)
	case d >= time.Second:
		return d.Round(100 * time.Millisecond)
	}
	return d.Round(time.Millisecond)
}
