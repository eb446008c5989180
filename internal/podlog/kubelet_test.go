package podlog_test

import (
	"fmt"
	"io"
	"net/http"
	"strconv"
	"strings"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	. "github.com/onsi/gomega"
	"github.com/onsi/gomega/types"

	"github.com/allpods/allpods/framework/kube"
	"github.com/allpods/allpods/internal/conn"
	"github.com/allpods/allpods/internal/fakeapi"
	. "github.com/allpods/allpods/matchers"
)

// node is a Deployment's cluster, with a kubelet that serves the same lines for every container.
type node struct {
	Gomega
	api     *fakeapi.Server
	cluster *kube.Cluster
	// behind is how far its clock is behind.
	behind time.Duration
	// fault, if it returns a status, answers in its place.
	fault func(pod string, r *http.Request) (int, string)

	mu    sync.Mutex
	lines []line
}

type line struct {
	at       time.Time
	text     string
	previous bool
}

var deploy = kube.Ref("deploy", fakeapi.Namespace, "web")

// onNode runs a test on a fake clock, with that many pods, all changed alike.
func onNode(t *testing.T, name string, pods int32, test func(*node), changes ...fakeapi.Change) {
	t.Run(name, func(t *testing.T) {
		synctest.Test(t, func(t *testing.T) {
			objects := fakeapi.Web(pods)
			for i := range int(pods) {
				objects[2+i] = fakeapi.Pod(objects[1], strconv.Itoa(i), changes...)
			}
			n := &node{Gomega: NewWithT(t), api: fakeapi.New(objects...), fault: func(string, *http.Request) (int, string) { return 0, "" }}
			n.api.Kubelet = n.serve
			var err error
			n.cluster, err = kube.Connect(n.api.Config())
			n.Expect(err).NotTo(HaveOccurred())
			test(n)
		})
	})
}

func (n *node) now() time.Time { return time.Now().Add(-n.behind) }

func (n *node) print(text string) { n.add(line{n.now(), text, false}) }

func (n *node) add(l line) {
	n.mu.Lock()
	defer n.mu.Unlock()
	n.lines = append(n.lines, l)
}

func stamped(at time.Time, text string) string { return at.Format(time.RFC3339Nano) + " " + text }

func (n *node) serve(pod string, r *http.Request) (int, io.Reader) {
	if code, body := n.fault(pod, r); code != 0 {
		return code, strings.NewReader(body)
	}
	query := r.URL.Query()
	since, _ := time.Parse(time.RFC3339, query.Get("sinceTime"))
	if seconds, err := strconv.Atoi(query.Get("sinceSeconds")); err == nil {
		since = n.now().Add(-time.Duration(seconds) * time.Second)
	}
	sent := 0
	news := func() (text string) {
		n.mu.Lock()
		defer n.mu.Unlock()
		for _, l := range n.lines[sent:] {
			if l.previous == query.Has("previous") && !l.at.Before(since) {
				text += stamped(l.at, l.text+"\n")
			}
		}
		sent = len(n.lines)
		return text
	}
	if !query.Has("follow") {
		return http.StatusOK, strings.NewReader(news())
	}
	reader, writer := io.Pipe()
	go func() {
		for conn.Sleep(r.Context(), 10*time.Millisecond) {
			if text := news(); text != "" {
				_, _ = fmt.Fprint(writer, text)
			}
		}
		writer.CloseWithError(r.Context().Err())
	}()
	return http.StatusOK, reader
}

func (n *node) logged(text string) LoggedMatcher {
	return HaveLogged(ContainSubstring(text)).On(n.cluster)
}

// failureOf returns the message of the assertion in f, or "" if it passes.
func failureOf(f func(Gomega)) (message string) {
	f(NewGomega(func(failure string, _ ...int) { message = failure }))
	return message
}

// neitherYesNorNo checks that every form of assertion fails, and says why.
func (n *node) neitherYesNorNo(matcher LoggedMatcher, says types.GomegaMatcher) {
	for name, form := range map[string]func(Gomega){
		"To":                     func(g Gomega) { g.Expect(deploy).To(matcher.Within(2 * time.Second)) },
		"To, now":                func(g Gomega) { g.Expect(deploy).To(matcher.Now()) },
		"NotTo":                  func(g Gomega) { g.Expect(deploy).NotTo(matcher.Within(2 * time.Second)) },
		"NotTo, now":             func(g Gomega) { g.Expect(deploy).NotTo(matcher.Now()) },
		"NotTo, in every pod":    func(g Gomega) { g.Expect(deploy).NotTo(matcher.InEveryPod().Now()) },
		"Eventually.Should":      func(g Gomega) { g.Eventually(deploy, "1s", "1s").Should(matcher) },
		"Eventually.ShouldNot":   func(g Gomega) { g.Eventually(deploy, "1s", "1s").ShouldNot(matcher) },
		"Consistently.Should":    func(g Gomega) { g.Consistently(deploy).Should(matcher) },
		"Consistently.ShouldNot": func(g Gomega) { g.Consistently(deploy).ShouldNot(matcher) },
	} {
		n.Expect(failureOf(form)).To(says, name)
	}
}
