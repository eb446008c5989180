package evidence

import (
	"fmt"
	"time"

	"github.com/allpods/allpods/internal/text"
)

// clock converts the cluster's times to this machine's, on which histories are kept.
type clock struct{ skew time.Duration }

func (c clock) local(t time.Time) time.Time { return t.Add(-c.skew) }

// axis is the time from the start of an attempt to its failure.
type axis struct{ start, end time.Time }

// newAxis starts with the oldest lane of the last five minutes if began is zero.
func newAxis(began, end time.Time, lanes []*lane) axis {
	if began.IsZero() {
		began = end.Add(-time.Minute)
		for _, l := range lanes {
			if born := l.steps[0].at; born.Before(began) && end.Sub(born) < 5*time.Minute {
				began = born
			}
		}
	}
	return axis{began, began.Add(max(end.Sub(began), 100*time.Millisecond))}
}

// position is in percent of the axis.
func (a axis) position(at time.Time) float64 {
	return min(max(100*float64(at.Sub(a.start))/float64(a.end.Sub(a.start)), 0), 100)
}

// label is the time since the attempt began.
func (a axis) label(at time.Time) string {
	switch since := at.Sub(a.start); {
	case since < -clockError:
		return "before"
	case since < time.Minute:
		return fmt.Sprintf("%.1fs", max(since, 0).Seconds())
	default:
		return since.Truncate(time.Second).String()
	}
}

func (a axis) ticks() []mark {
	span := a.end.Sub(a.start)
	every := (span / 5).Truncate(time.Hour) + time.Hour
	for _, tenths := range []time.Duration{1, 2, 5, 10, 20, 50, 100, 150, 300, 600, 1200, 3000, 6000, 18000} {
		if step := tenths * time.Second / 10; span <= 6*step {
			every = step
			break
		}
	}
	var ticks []mark
	for since := time.Duration(0); since < span-span/8; since += every {
		ticks = append(ticks, mark{Left: percent(a.position(a.start.Add(since))), Text: since.String()})
	}
	return ticks
}

// mark is a bar, or with no Width a point.
type mark struct {
	Left, Width string
	// Text is its tooltip, and Label what is written on it.
	Class, Text, Label string
}

func (a axis) point(at time.Time, class, words string) mark {
	return mark{Left: percent(a.position(at)), Class: class, Text: text.Clip(a.label(at)+" "+words, pageHint)}
}

func (a axis) bar(from, until time.Time, class, words string) mark {
	m := a.point(from, class, words)
	m.Width = percent(a.position(until) - a.position(from))
	return m
}

func percent(value float64) string { return fmt.Sprintf("%.2f", value) }
