package text_test

import (
	"encoding/base64"
	"net/url"
	"strings"
	"testing"

	. "github.com/onsi/gomega"

	"github.com/allpods/allpods/internal/text"
)

// A program prints the password that it has parsed out of a value, and not the value.
func TestCredentialsInsideValuesAreLearnt(t *testing.T) {
	for _, document := range []string{
		`env: [{name: DB, value: "Server=db;User Id=sa;Pwd=<>;Encrypt=true"}]`,
		`env: [{name: DB, value: "AccountName=a;AccountKey=<>;EndpointSuffix=x"}]`,
		`env: [{name: DB, value: "jdbc:oracle:thin:scott/<>@db:1521/x"}]`,
		`env: [{name: DB, value: "mongodb://app:<>@a:1,b:2/x"}]`,
		`env: [{name: JAVA_OPTS, value: "-Xmx1g -Dssl.keyStorePassword=<>"}]`,
		`env: [{name: BASIC_AUTH, value: "admin:<>"}]`,
		`httpHeaders: [{name: Authorization, value: "Bearer <>"}]`,
		`httpHeaders: [{name: Cookie, value: "session=<>"}]`,
		`command: [sh, -c, "curl -u 'admin:<>' localhost"]`,
		`command: [sh, -c, "curl -H 'X-Api-Key: <>' localhost"]`,
		`command: [sh, -c, "psql -c \"ALTER USER a PASSWORD '<>'\""]`,
		`command: [sh, -c, "mysql -e \"CREATE USER a IDENTIFIED BY '<>'\""]`,
		`command: [cqlsh, -u, cassandra, -p, "<>"]`,
		`command: [etcdctl, "--user=root:<>"]`,
		`command: [openssl, -passin, "pass:<>"]`,
		`volumeAttributes: {accountkey: "<>"}`,
		`options: {mountOptions: "user=a,pass=<>"}`,
		`clientSecret: "<>"`, `apiKey: "<>"`, `bindpw: "<>"`, `passwords: {db: "<>"}`,
		`params: [{parameter: password, value: "<>"}]`,
		`params: [{Name: password, Value: "<>"}]`,
		`config: "db:\n  pass: <>\n"`,
		`config: "db:\n  password: '<>' # x\n"`,
		`config: "port 1\nrequirepass <>\n"`,
		`config: "<a><password><></password></a>"`,
		`config: '{"password" : "<>"}'`,
		`snippet: 'proxy_set_header Authorization "Basic <>";'`,
		`host: "app:<>@db:5432"`,
		`endpoint: "db:6379,password=<>"`,
		`url: "https://a.example.com/v1?sv=1&sig=<>"`,
		`{kind: Secret, stringData: {config: "db:\n  pw: <>\n"}}`,
		`{kind: Secret, stringData: {.pgpass: "db:5432:x:app:<>"}}`,
		`{kind: Secret, stringData: {dsn: "Server=db;Password=<>;A=b"}}`,
	} {
		for _, password := range []string{
			"swordfish", "48213907", "3f2b8c1e-7a4d-4e9b-b1c2-5d6e7f8a9b0c", "blue horse nine", "пароль-секрет", "Xk9fQ2mZ7pLw", "S3cr.et:P@ss!",
		} {
			document := strings.Replace(document, "<>", password, 1)
			t.Run(document, func(t *testing.T) {
				text.Forget(t)
				g := NewWithT(t)
				g.Expect(maskDocument(g, document)).NotTo(ContainSubstring(password))
				text.ConcealObject(parse(g, document))
				for _, echo := range []string{password, url.QueryEscape(password), base64.StdEncoding.EncodeToString([]byte(password))} {
					g.Expect(text.Line("refused " + echo)).To(Equal("refused (masked)"))
				}
			})
		}
	}
}

func TestCredentialsUnderOrdinaryNamesAreLearntByTheirLooks(t *testing.T) {
	text.Forget(t)
	g := NewWithT(t)
	text.ConcealObject(parse(g, `{notify: "https://hooks.example.com/T0/Xk9fQ2mZ7pLw", env: [{name: A, value: "Open.Sesame!"}, {name: B, value: "--requirepass letmein"}]}`))
	text.ConcealObject(parse(g, `{kind: Secret, stringData: {app.json: '{"stripe": "Zq81mmXw02", "greeting": "welcome"}'}}`))
	g.Expect(text.Line("Xk9fQ2mZ7pLw Open.Sesame! letmein Zq81mmXw02 welcome")).To(Equal("(masked) (masked) (masked) (masked) welcome"))
}

func TestSettingsBesideCredentialsStayReadable(t *testing.T) {
	text.Forget(t)
	g := NewWithT(t)
	text.ConcealObject(parse(g, `
spec:
  auth: {database: orders, username: shopper, secret: shop/db-login}
  privateKey: {algorithm: ECDSA, size: 2048, format: int32}
  groupKey: example.com/pool
  env: [{name: AUTH_HOST, value: keycloak}, {name: AUTH_PORT, value: "8080"}, {name: TOKEN_EXPIRY, value: "3600"}, {name: PRIVATE_IP, value: 10.0.0.12}]
  args: [--private-registry=registry.example.com, --auth-proxy=dex:5556]
status:
  lastError: "cannot get token: connection refused; password authentication failed; flag --token must be set"`))
	const message = "orders shopper shop/db-login ECDSA 2048 int32 example.com/pool keycloak 8080 3600 10.0.0.12 registry.example.com 5556 " +
		"connection refused, authentication failed, must"
	g.Expect(text.Line(message)).To(Equal(message))
}
