package text_test

import (
	"bytes"
	"encoding/base64"
	"encoding/json"
	"encoding/pem"
	"errors"
	"fmt"
	"io/fs"
	"math/rand/v2"
	"net/url"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	. "github.com/onsi/gomega"
	"github.com/onsi/gomega/format"

	"github.com/allpods/allpods/internal/text"
)

func randomToken(r *rand.Rand, length int) string {
	const alphabet = "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789"
	token := make([]byte, length)
	for i := range token {
		token[i] = alphabet[r.IntN(len(alphabet))]
	}
	return string(token)
}

func TestKnownValuesAreMaskedInEachSpelling(t *testing.T) {
	text.Forget(t)
	g := NewWithT(t)
	for _, value := range []string{"hunter2", `p@ss "w<o>rd"/é?&\`, "\x00\xffbinary~~~>>>???", strings.Repeat("long-Zq8/", 30)} {
		text.Conceal(value)
		asJSON, err := json.Marshal(value)
		g.Expect(err).NotTo(HaveOccurred())
		for _, spelling := range []string{
			value, strings.Trim(fmt.Sprintf("%q", value), `"`), strings.Trim(string(asJSON), `"`), url.QueryEscape(value), url.PathEscape(value),
			base64.StdEncoding.EncodeToString([]byte(value)), strings.Trim(fmt.Sprintf("%d", []byte(value)), "[]"),
		} {
			g.Expect(text.Line("is [" + spelling + "] now")).To(Equal("is [(masked)] now"))
		}
		for _, prefix := range []string{"", "a", "u:", "me:"} {
			for _, encoding := range []*base64.Encoding{base64.RawStdEncoding, base64.RawURLEncoding} {
				g.Expect(text.Line("is " + encoding.EncodeToString([]byte(prefix+value+" and more")))).To(Equal("is (masked)"))
			}
		}
	}
	g.Expect(text.Block("hun\x1b[1mter2")).To(Equal("(masked)"))
	g.Expect(text.Block(format.Object([]byte("\x00\xffbinary~~~>>>???"), 0))).To(HaveSuffix(": [(masked)]"))
	g.Expect(text.MaskInPlace("is hunter2.")).To(Equal("is *******."))
	g.Expect(text.Path("/src/hunter2/a")).To(Equal("/src/hunter2/a"))
}

func TestPartsOfKnownValuesAreMasked(t *testing.T) {
	text.Forget(t)
	g, token := NewWithT(t), randomToken(rand.New(rand.NewPCG(1, 1)), 200)
	text.Conceal(token, "first line\r\n  second line\r\n", "swordfish\n", "amqp://app:s3%2Fcret@mq", "[db]\npassword = opensesame\n")
	for _, part := range []string{"first line", "second line", "swordfish", "s3/cret", "opensesame", token[:70], token[55:]} {
		g.Expect(text.Line("got " + part + "...")).To(Equal("got (masked)..."))
	}
	text.Conceal(strings.Repeat("padding of a large file\n", 1000) + "its last line")
	g.Expect(text.Line("got its last line")).To(Equal("got (masked)"))
	g.Expect(text.Clip("the word is swordfish, or so", 16)).To(Equal("the word is (mas [cut]"))
}

func TestWrappedAndCutValuesAreMasked(t *testing.T) {
	text.Forget(t)
	g, r := NewWithT(t), rand.New(rand.NewPCG(2, 2))
	for range 300 {
		token := "x7Q" + randomToken(r, 12+r.IntN(150)) + "7Qx"
		text.Conceal(token)
		for _, spelling := range []string{token, base64.StdEncoding.EncodeToString([]byte(token))} {
			lines := slices.Collect(slices.Chunk([]byte(spelling), 1+r.IntN(80)))
			wrapped := bytes.Join(lines, []byte([]string{"\n", "\r\n", "\n    "}[r.IntN(3)]))
			g.Expect(text.Block("is: " + string(wrapped) + " now")).To(Equal("is: (masked) now"))
		}
		kept := 10 + r.IntN(len(token)-10)
		g.Expect(text.Line(token[:kept] + "... ..." + token[len(token)-kept:])).To(Equal("(masked)... ...(masked)"))
	}
	text.Conceal("correct horse battery")
	g.Expect(text.Block("phrase: correct horse\n  battery\n")).To(Equal("phrase: (masked)\n"))
}

func TestMessagesStayReadable(t *testing.T) {
	text.Forget(t)
	text.ConcealSecret(map[string]any{
		"kind": "Secret", "metadata": map[string]any{"name": "web", "namespace": "shop-floor"},
		"stringData": map[string]any{
			"a": "1", "b": true, "c": "admin", "d": "shop-floor", "username": "orders", "port": 5432, "watchNamespace": "kube-system",
			"password": "work", "pin": 4711, "list": []any{"in-a-list"}, "config": "worker:\n  debug\n[ready]\n",
		},
		"data": map[string]any{"encoded": "c3dvcmRmaXNo", "notEncoded": "plain*text"},
	})
	g := NewWithT(t)
	const message = "Deployment shop-floor/orders: 1 of 3 ready is true for admin in kube-system on port 5432 of worker: work-1, 147110 times"
	g.Expect(text.Line(message)).To(Equal(message))
	g.Expect(text.Line("work, 4711, in-a-list, swordfish, c3dvcmRmaXNo, plain*text, YWRtaW4=")).To(Equal(strings.Repeat("(masked), ", 6) + "(masked)"))
}

func TestCredentialsAreMaskedByTheirForm(t *testing.T) {
	g := NewWithT(t)
	for _, form := range []string{
		"HTTPS_PROXY=http://%s@proxy:3128", "git clone https://%s@example.com/a.git", "-e http_proxy=%s@proxy",
	} {
		for _, user := range []string{"u:pw", "u:p@w", "u:p/w", "u:12/w"} {
			g.Expect(text.Line(fmt.Sprintf(form, user))).To(Equal(fmt.Sprintf(form, text.Masked)))
		}
	}
	for _, form := range []string{
		"https://%s@example.com", "root:%s@tcp(db:3306)/shop", "Authorization: Bearer %s", `"Authorization":["Basic %s"]`, "sent bearer %s.x",
		"DB_PASSWORD=%s next", "?access_token=%s&a=b", `{"password":"%s"}`, `{\"apiKey\": \"%s\"}`, "password: %s", "password = '%s'",
		"kubeadm join --token %s --v=6", "[redis-server --requirepass %s ]", "client-key-data: %s", `"password": <string>"%s",`,
	} {
		g.Expect(text.Line(fmt.Sprintf(form, "x9Zq-41ab"))).To(Equal(strings.TrimSuffix(fmt.Sprintf(form, text.Masked), ".x")))
	}
	g.Expect(text.Block("db:\n  password: swordfish\n")).To(Equal("db:\n  password: (masked)\n"))
	g.Expect(text.Line("got eyJhbGciOiJub25lIn0.eyJzdWIiOiJ4In0.c2ln back")).To(Equal("got (masked) back"))

	key := string(pem.EncodeToMemory(&pem.Block{Type: "EC PRIVATE KEY", Bytes: []byte(strings.Repeat("made up ", 13))}))
	g.Expect(text.Block(key)).To(Equal("-----BEGIN EC PRIVATE KEY-----\n(masked)\n-----END EC PRIVATE KEY-----\n"))
	g.Expect(text.Block(key[:120] + "\nand more")).To(Equal("-----BEGIN EC PRIVATE KEY-----\n(masked)\nand more"))
	g.Expect(text.Block(key[60:])).To(Equal("(masked)\n-----END EC PRIVATE KEY-----\n"))
	g.Expect(text.Block(fmt.Sprintf("%q", key))).To(Equal(`"-----BEGIN EC PRIVATE KEY-----\n(masked)\n-----END EC PRIVATE KEY-----\n"`))
}

func TestProseAboutCredentialsIsKept(t *testing.T) {
	for _, message := range []string{
		`secret "db" not found`, "couldn't find key password in Secret shop/db", "cannot get token: connection refused",
		"failed to fetch anonymous token: 401 Unauthorized", `secret="shop/db-login" token=true`, "invalid bearer token, Token has expired",
		"pull access denied, server message: insufficient_scope: authorization failed", "authorization: RBAC: access denied",
		"docker-pullable://nginx@sha256:0a1b", "https://proxy.example.com:8443/mod/@v/list", "unix:///run/a@b.sock",
		"--token-file=/run/token --password-stdin --secret --verbose", "open /var/run/secrets/token: no such file", "PWD=/app",
		"failed to sync secret cache: timed out", "password=$(DB_PASSWORD)", "password: (masked)",
		"Access denied for user 'root' (using password: YES)", "error reading token: EOF", "cannot refresh token: oauth2: no reply",
		`{"secret":"web-tls"}`, "missing secret: shop/db-1", "cannot read secret: tls.crt is missing", "unexpected token: '}'",
		"cannot get secret: ResourceNotFoundException: none", `password authentication failed for user "app"`,
	} {
		NewWithT(t).Expect(text.Line(message)).To(Equal(message))
	}
}

func TestErrorIsMaskedAndStillUnwraps(t *testing.T) {
	text.Forget(t)
	g := NewWithT(t)
	err := text.Error(fmt.Errorf("hunter2: %w", &fs.PathError{Op: "open", Path: "hunter2", Err: fs.ErrNotExist}))
	text.Conceal("hunter2")
	g.Expect(err).To(MatchError("(masked): open (masked): file does not exist"))
	g.Expect(err).To(MatchError(fs.ErrNotExist))
	g.Expect(errors.As(err, new(*fs.PathError))).To(BeTrue())
	g.Expect(format.Object(err, 0) + fmt.Sprintf("%#v", err)).NotTo(ContainSubstring("hunter2"))
	g.Expect(text.Error(nil)).To(Succeed())
}

func TestValuesAreSharedThroughAPrivateFile(t *testing.T) {
	g, dir := NewWithT(t), filepath.Join(t.TempDir(), "run")
	t.Run("one process", func(t *testing.T) {
		text.Forget(t)
		text.Conceal("before-sharing")
		NewWithT(t).Expect(text.Share(dir)).To(Succeed())
		text.Conceal("after-sharing")
	})
	text.Forget(t)
	g.Expect(text.Line("before-sharing")).To(Equal("before-sharing"))
	g.Expect(text.Share(dir)).To(Succeed())
	g.Expect(os.Stat(filepath.Join(dir, "masked"))).To(HaveField("Mode()", fs.FileMode(0o600)))
	g.Expect(os.RemoveAll(dir)).To(Succeed())
	g.Expect(text.Line("before-sharing after-sharing")).To(Equal("(masked) (masked)"))

	open := t.TempDir()
	g.Expect(os.Chmod(open, 0o755)).To(Succeed())
	g.Expect(text.Share(open)).To(MatchError(ContainSubstring("open to other users")))
}

func TestUnmaskingTakesEveryCluster(t *testing.T) {
	text.Forget(t)
	g, object := NewWithT(t), map[string]any{"password": "hunter2"}
	text.Conceal("hunter2")
	text.Unmask(true)
	g.Expect(text.Line("hunter2")).To(Equal("hunter2"))
	g.Expect(text.MaskObject(object)).To(Equal(object))
	text.Unmask(false)
	g.Expect(text.Line("hunter2")).To(Equal(text.Masked))
}

// BenchmarkBlock shows that the cost for each byte does not grow with the text or with the number of values.
func BenchmarkBlock(b *testing.B) {
	const line = `2026-01-02T15:04:05Z INFO reconciled website="shop/web-7d9f" url=https://shop.example.com/cart took=12ms` + "\n"
	for _, values := range []int{0, 10, 10000} {
		for _, size := range []int{1 << 16, 1 << 22} {
			b.Run(fmt.Sprintf("%d values, %d KiB", values, size>>10), func(b *testing.B) {
				text.Forget(b)
				r := rand.New(rand.NewPCG(1, 1))
				for range values {
					text.Conceal("shop" + randomToken(r, 4+r.IntN(60)))
				}
				log := strings.Repeat(line, size/len(line))
				b.SetBytes(int64(len(log)))
				for b.Loop() {
					text.Block(log)
				}
			})
		}
	}
}
