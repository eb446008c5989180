package conn_test

import (
	"context"
	"net/http"
	"testing"
	"testing/synctest"
	"time"

	. "github.com/onsi/gomega"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/rest"

	"github.com/allpods/allpods/internal/conn"
)

type overloaded struct{}

func (overloaded) RoundTrip(*http.Request) (*http.Response, error) {
	return &http.Response{StatusCode: http.StatusTooManyRequests, Header: http.Header{"Retry-After": {"2"}}, Body: http.NoBody}, nil
}

func TestRetryNamesARefusalThatClientGoSleptOn(t *testing.T) {
	for name, perAttempt := range map[string]time.Duration{"in one attempt": time.Hour, "in attempts that time out": 3 * time.Second} {
		t.Run(name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				g := NewWithT(t)
				c, err := conn.New(&rest.Config{Host: "http://memory.invalid", Transport: overloaded{}}, conn.Settings{})
				g.Expect(err).NotTo(HaveOccurred())
				ctx, cancel := context.WithTimeout(t.Context(), 11*time.Second)
				defer cancel()
				g.Expect(conn.Retry(ctx, conn.Transient, func(ctx context.Context) error {
					ctx, cancel := context.WithTimeout(ctx, perAttempt)
					defer cancel()
					_, err := c.Client().CoreV1().Pods("shop").List(ctx, metav1.ListOptions{})
					return err
				})).To(MatchError(ContainSubstring("429 (too many requests)")))
			})
		})
	}
}
