package faultproxy

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"io"
	"net/http"
	"strconv"
	"testing/iotest"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/resourceversion"
)

// Forward sends a request on to the API server.
type Forward func(*http.Request) (*http.Response, error)

// RoundTrip calls f.
func (f Forward) RoundTrip(r *http.Request) (*http.Response, error) { return f(r) }

// Fault answers a request, with or without the API server. An error resets the client's request.
type Fault func(*http.Request, Forward) (*http.Response, error)

var errReset = errors.New("reset by the proxy")

// Reset fails a request before any answer.
func Reset(*http.Request, Forward) (*http.Response, error) { return nil, errReset }

// Hang never answers.
func Hang(r *http.Request, _ Forward) (*http.Response, error) {
	<-r.Context().Done()
	return nil, errReset
}

// Refuse answers with an API status, and with Retry-After if the status suggests a delay.
func Refuse(refusal *apierrors.StatusError) Fault {
	return func(*http.Request, Forward) (*http.Response, error) {
		response, err := respond(int(refusal.Status().Code), statusOf(refusal))
		if seconds, suggested := apierrors.SuggestsClientDelay(refusal); suggested && err == nil {
			response.Header.Set("Retry-After", strconv.Itoa(seconds))
		}
		return response, err
	}
}

// BadGateway answers as a load balancer does, with a page that is no API status.
func BadGateway(*http.Request, Forward) (*http.Response, error) {
	return newResponse(http.StatusBadGateway, "text/html", []byte("<html>502 Bad Gateway</html>")), nil
}

// ExpireBefore answers the watches that start before version as a server does that has forgotten so far: with 410 in the stream.
func ExpireBefore(version string) Fault {
	return func(r *http.Request, forward Forward) (*http.Response, error) {
		if order, err := resourceversion.CompareResourceVersion(r.URL.Query().Get("resourceVersion"), version); err != nil || order >= 0 {
			return forward(r)
		}
		expired := statusOf(apierrors.NewResourceExpired("too old resource version"))
		return respond(http.StatusOK, map[string]any{"type": "ERROR", "object": expired})
	}
}

// Page makes the API server send a list in pages of that size.
func Page(size int) Fault {
	return func(r *http.Request, forward Forward) (*http.Response, error) {
		query := r.URL.Query()
		query.Set("limit", strconv.Itoa(size))
		r.URL.RawQuery = query.Encode()
		return forward(r)
	}
}

// Truncate resets a request after the first bytes of its answer.
func Truncate(r *http.Request, forward Forward) (*http.Response, error) {
	return change(r, forward, func(response *http.Response) {
		response.Body = body{io.MultiReader(io.LimitReader(response.Body, 20), iotest.ErrReader(errReset)), response.Body}
	})
}

// ShiftDate makes the API server's clock seem to be ahead by d.
func ShiftDate(d time.Duration) Fault {
	return func(r *http.Request, forward Forward) (*http.Response, error) {
		return change(r, forward, func(response *http.Response) {
			response.Header.Set("Date", time.Now().Add(d).UTC().Format(http.TimeFormat))
		})
	}
}

// Lag delivers each part of an answer's body d after it came.
func Lag(d time.Duration) Fault {
	return func(r *http.Request, forward Forward) (*http.Response, error) {
		return change(r, forward, func(response *http.Response) {
			late, writer := io.Pipe()
			go delay(r.Context(), writer, response.Body, d)
			response.Body = late
		})
	}
}

func delay(ctx context.Context, to *io.PipeWriter, from io.ReadCloser, d time.Duration) {
	type part struct {
		data []byte
		err  error
		due  time.Time
	}
	parts := make(chan part, 1024)
	go func() {
		defer close(parts)
		defer func() { _ = from.Close() }() // it was only read
		buffer := make([]byte, 32<<10)
		for err := error(nil); err == nil; {
			var n int
			n, err = from.Read(buffer)
			parts <- part{bytes.Clone(buffer[:n]), err, time.Now().Add(d)}
		}
	}()
	for p := range parts {
		select {
		case <-time.After(time.Until(p.due)):
		case <-ctx.Done():
		}
		_, _ = to.Write(p.data) // it fails once the client is gone, which ends the parts too
		if p.err != nil {
			to.CloseWithError(p.err)
		}
	}
}

type body struct {
	io.Reader
	io.Closer
}

func change(r *http.Request, forward Forward, edit func(*http.Response)) (*http.Response, error) {
	response, err := forward(r)
	if err == nil {
		edit(response)
	}
	return response, err
}

func statusOf(err *apierrors.StatusError) metav1.Status {
	status := err.Status()
	status.TypeMeta = metav1.TypeMeta{APIVersion: "v1", Kind: "Status"}
	return status
}

func respond(code int, value any) (*http.Response, error) {
	data, err := json.Marshal(value)
	if err != nil {
		return nil, err
	}
	return newResponse(code, "application/json", data), nil
}

func newResponse(code int, contentType string, data []byte) *http.Response {
	return &http.Response{
		StatusCode: code, Header: http.Header{"Content-Type": {contentType}},
		Body: io.NopCloser(bytes.NewReader(data)), ContentLength: int64(len(data)),
	}
}
