package conn_test

import (
	"context"
	"net/http"
	"syscall"
	"testing"
	"testing/synctest"
	"time"

	. "github.com/onsi/gomega"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/rest"

	"github.com/allpods/allpods/internal/conn"
)

type server func(*http.Request) (*http.Response, error)

func (s server) RoundTrip(r *http.Request) (*http.Response, error) { return s(r) }

func overloaded(*http.Request) (*http.Response, error) {
	return &http.Response{StatusCode: http.StatusTooManyRequests, Header: http.Header{"Retry-After": {"2"}}, Body: http.NoBody}, nil
}

func resetting(*http.Request) (*http.Response, error) { return nil, syscall.ECONNRESET }

// refusingOnce refuses the first request, and answers no other.
func refusingOnce() server {
	refused := false
	return func(r *http.Request) (*http.Response, error) {
		if !refused {
			refused = true
			return nil, syscall.ECONNREFUSED
		}
		<-r.Context().Done()
		return nil, r.Context().Err()
	}
}

func TestRetryNamesTheLastSetback(t *testing.T) {
	for name, perAttempt := range map[string]time.Duration{"in one attempt": time.Hour, "in attempts that time out": 3 * time.Second} {
		for cause, server := range map[string]server{
			"429 (too many requests)": overloaded, "connection reset": resetting, "connection refused": refusingOnce(),
		} {
			t.Run(cause+" "+name, func(t *testing.T) {
				synctest.Test(t, func(t *testing.T) {
					g := NewWithT(t)
					c, err := conn.New(&rest.Config{Host: "http://memory.invalid", Transport: server}, conn.Settings{})
					g.Expect(err).NotTo(HaveOccurred())
					ctx, cancel := context.WithTimeout(t.Context(), 7500*time.Millisecond)
					defer cancel()
					g.Expect(conn.Retry(ctx, conn.Transient, func(ctx context.Context) error {
						ctx, cancel := context.WithTimeout(ctx, perAttempt)
						defer cancel()
						_, err := c.Client().CoreV1().Pods("shop").List(ctx, metav1.ListOptions{})
						return err
					})).To(MatchError(ContainSubstring(cause)))
				})
			})
		}
	}
}
