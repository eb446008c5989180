package evidence

import (
	"io"
	"net/http"
	"net/http/httptest"
	"testing"

	. "github.com/onsi/gomega"
	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/rest"

	"github.com/allpods/allpods/internal/fakeapi"
)

func TestAPreviousRunThatWasRemovedGivesWayToTheLatest(t *testing.T) {
	g := NewWithT(t)
	kubelet := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		text := "no such table\n"
		if r.URL.Query().Get("previous") == "true" {
			text = "unable to retrieve container logs for containerd://f3ce"
		}
		_, _ = io.WriteString(w, text)
	}))
	defer kubelet.Close()

	log := &containerLog{of: examinedPod{pod: fakeapi.Pod(nil, "db")}, container: "app", previous: true}
	g.Expect(log.fetch(t.Context(), kubernetes.NewForConfigOrDie(&rest.Config{Host: kubelet.URL}))).To(Succeed())
	g.Expect(log.text).To(Equal("[allpods: the kubelet has removed the run before; this is the latest]\nno such table\n"))
}
