package conn

import (
	"bytes"
	"errors"
	"io"
	"net/http"
	"regexp"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/client-go/kubernetes/scheme"

	"github.com/allpods/allpods/internal/text"
)

var secretsPath = regexp.MustCompile(`/api/v1/(?:namespaces/[^/]+/)?secrets(?:/[^/]+)?$`)

// concealSecrets has the data of each Secret that the server returns masked from then on. The answer to a write is the
// stored object, so this covers all that a suite reads or writes through the connection's clients, watches aside.
func concealSecrets(next http.RoundTripper) http.RoundTripper {
	return roundTripper(func(r *http.Request) (*http.Response, error) {
		response, err := next.RoundTrip(r)
		if err != nil || !secretsPath.MatchString(r.URL.Path) || r.URL.Query().Has("watch") {
			return response, err
		}
		body, err := io.ReadAll(response.Body)
		if err := errors.Join(err, response.Body.Close()); err != nil {
			return nil, err
		}
		response.Body = io.NopCloser(bytes.NewReader(body))
		switch object, _, _ := scheme.Codecs.UniversalDeserializer().Decode(body, nil, nil); object := object.(type) {
		case *corev1.Secret:
			text.ConcealObject(object)
		case *corev1.SecretList:
			for i := range object.Items {
				text.ConcealObject(&object.Items[i])
			}
		}
		return response, nil
	})
}
