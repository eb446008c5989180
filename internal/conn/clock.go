package conn

import (
	"net/http"
	"sync/atomic"
	"time"

	"github.com/allpods/allpods/internal/verdict"
)

// serverClock follows the API server's clock through the Date headers of its responses.
type serverClock struct {
	last atomic.Pointer[verdict.Moment]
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
			s.last.Store(&verdict.Moment{Local: time.Now(), Cluster: date})
		}
		return response, nil
	})
}

// Now returns the present by this machine's clock and, never ahead, by the API server's.
func (c *Conn) Now() verdict.Moment {
	now := verdict.Moment{Local: time.Now()}
	if last := c.clock.last.Load(); last != nil {
		now.Cluster = last.Cluster.Add(now.Local.Sub(last.Local))
	}
	return now
}
