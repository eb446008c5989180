package conn

import (
	"net/http"
	"sync/atomic"
	"time"

	"k8s.io/utils/ptr"
)

// serverClock follows the API server's clock through the Date headers of its responses.
type serverClock struct {
	// ahead is how far it is ahead of this machine's, at least. It is nil before the first response.
	ahead atomic.Pointer[time.Duration]
}

type roundTripper func(*http.Request) (*http.Response, error)

func (f roundTripper) RoundTrip(r *http.Request) (*http.Response, error) { return f(r) }

func (s *serverClock) listen(next http.RoundTripper) http.RoundTripper {
	return roundTripper(func(r *http.Request) (*http.Response, error) {
		response, err := next.RoundTrip(r)
		if err != nil {
			return nil, err
		}
		if date, err := http.ParseTime(response.Header.Get("Date")); err == nil {
			s.note(time.Until(date))
		}
		return response, nil
	})
}

// note keeps the highest reading, since each is short by up to a second. One that is lower than that explains means
// that a clock was set.
func (s *serverClock) note(ahead time.Duration) {
	if known := s.ahead.Load(); known == nil || ahead > *known || ahead < *known-2*time.Second {
		s.ahead.Store(ptr.To(ahead))
	}
}

// ServerTime returns a moment of this machine's clock by the API server's: up to a second behind, and never ahead.
// It is zero until the server has answered once.
func (c *Conn) ServerTime(local time.Time) time.Time {
	if ahead := c.clock.ahead.Load(); ahead != nil {
		return local.Add(*ahead).Round(0)
	}
	return time.Time{}
}

// Skew returns how far the API server's clock is ahead. It is read in whole seconds, so a small difference is none.
func (c *Conn) Skew() time.Duration {
	if ahead := c.clock.ahead.Load(); ahead != nil && ahead.Abs() > 2*time.Second {
		return *ahead
	}
	return 0
}
