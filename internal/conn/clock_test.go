package conn

import (
	"testing"
	"time"

	. "github.com/onsi/gomega"
)

func TestTheClockKeepsItsBestReadingUntilAClockIsSet(t *testing.T) {
	g, c := NewWithT(t), &Conn{}
	now := time.Now().Round(0)
	g.Expect(c.ServerTime(now)).To(BeZero())
	for _, step := range []struct{ reading, ahead, skew time.Duration }{
		{-900 * time.Millisecond, -900 * time.Millisecond, 0},
		{-100 * time.Millisecond, -100 * time.Millisecond, 0},
		{-800 * time.Millisecond, -100 * time.Millisecond, 0},
		{-time.Hour, -time.Hour, -time.Hour},
	} {
		c.clock.note(step.reading)
		g.Expect(c.ServerTime(now).Sub(now)).To(Equal(step.ahead))
		g.Expect(c.Skew()).To(Equal(step.skew))
	}
}
