package text_test

import (
	"encoding/json"
	"fmt"
	"math/rand/v2"
	"strings"
	"testing"

	. "github.com/onsi/gomega"
	"sigs.k8s.io/yaml"

	"github.com/allpods/allpods/internal/text"
)

func parse(g Gomega, document string) (object map[string]any) {
	g.Expect(yaml.Unmarshal([]byte(document), &object)).To(Succeed(), document)
	return object
}

func maskDocument(g Gomega, document string) string {
	masked, err := yaml.Marshal(text.MaskObject(parse(g, document)))
	g.Expect(err).NotTo(HaveOccurred())
	return string(masked)
}

// Each credential here is a plain word or a number, so that only its place gives it away.
func TestPlainCredentialsAreMaskedByTheirPlace(t *testing.T) {
	g := NewWithT(t)
	for _, document := range []string{
		`spec: {template: {spec: {initContainers: [{env: [{name: A, value: swordfish}]}]}}}`,
		`spec: {env: {A: swordfish, name: swordfish, B: 4711}}`,
		`spec: {extraEnvVars: ["A=swordfish", swordfish]}`,
		`spec: {environment: [{key: A, val: swordfish}]}`,
		`httpGet: {httpHeaders: [{name: X-Mine, value: swordfish}]}`,
		`annotations: {kubectl.kubernetes.io/last-applied-configuration: swordfish, example.com/api-token: swordfish}`,
		`annotations: {example.com/copy: '{"env": [{"value": "swordfish"}]}'}`,
		`data: {values.yaml: "db:\n  pw: swordfish", app.ini: "[db]\nlogin=swordfish"}`,
		`spec: {adminPassword: swordfish, api_key: swordfish, key: swordfish, pin: 4711, passwords: {bob: 4711}, tokens: [swordfish, 4711]}`,
		`spec: {settings: [{name: password, value: swordfish}, {key: db.pass, value: 4711}], credentials: {username: swordfish}}`,
		`spec: {tokens: {swordfish0123456789: bob}, stripe: {name: live, key: swordfish}}`,
		`spec: {objects: [{kind: Secret, stringData: {name: swordfish, host: swordfish}}]}`,
		`args: [--db-password=swordfish, --token, swordfish, --requirepass, -swordfish, --pin, 4711, AUTH, swordfish, PW=swordfish]`,
		`args: ["postgres://me:swordfish@db/x", "https://swordfish@db", "redis://:a/b@swordfish@db", "root:swordfish@tcp(db)/x"]`,
		`args: ["https://db/x?k=swordfish", "run TOKEN='a swordfish' x", --greeting=a swordfish, -a, swordfish]`,
		`command: [sh, -c, "curl -H 'Authorization: Bearer swordfish' x; echo swordfish | login --password swordfish"]`,
		`command: [mysql, -uroot, -pswordfish, -p, "4711"]`,
		`command: redis-cli -a swordfish ping`,
		`metadata: {managedFields: [{manager: swordfish}]}`,
	} {
		g.Expect(maskDocument(g, document)).NotTo(MatchRegexp("swordfish|4711"), document)
	}
}

const pod = `
apiVersion: v1
kind: Pod
metadata:
  name: web-7d9f8c6b5-x2k9p
  generateName: web-7d9f8c6b5-
  namespace: e2e-rolls-out-x7k2p9qd
  uid: 0c6f3a52-7d1e-4b0a-9f55-3e8a1b2c4d6f
  resourceVersion: "123456789012"
  creationTimestamp: "2026-01-02T15:04:05Z"
  labels: {env: prod, pod-template-hash: 7d9f8c6b5, app.kubernetes.io/name: token-service}
  annotations: {deployment.kubernetes.io/revision: "2", prometheus.io/path: /metrics}
  finalizers: [example.com/hold]
  ownerReferences: [{apiVersion: apps/v1, kind: ReplicaSet, name: web-7d9f8c6b5, controller: true}]
spec:
  automountServiceAccountToken: false
  serviceAccount: website-manager-account
  dnsPolicy: ClusterFirstWithHostNet
  nodeName: allpods-3f9a2c-worker
  nodeSelector: {kubernetes.io/arch: amd64}
  imagePullSecrets: [{name: registry-login}]
  tolerations: [{key: node.kubernetes.io/not-ready, operator: Exists, effect: NoExecute, tolerationSeconds: 300}]
  topologySpreadConstraints: [{topologyKey: kubernetes.io/hostname, whenUnsatisfiable: DoNotSchedule}]
  affinity: {nodeAffinity: {nodeSelectorTerms: [{matchExpressions: [{key: zone, operator: In, values: [eu-west-1a]}]}]}}
  containers:
    - name: auth
      image: registry.example.com:5000/shop/web:v1.2.3-rc1@sha256:0a1b2c3d4e5f
      imagePullPolicy: IfNotPresent
      terminationMessagePath: /dev/termination-log
      command: [/usr/local/bin/manager, serve]
      args: [--leader-elect, --oauth2-issuer=dex, --token-file=/run/token, --port, "80", -v=2, --bind-address=:8081, --log=debug, "--api=https://example.com:8443/v1"]
      env: [{name: DB_PASSWORD, valueFrom: {secretKeyRef: {name: db, key: password}}}, {name: OAUTH2_POD, valueFrom: {fieldRef: {fieldPath: metadata.name}}}]
      envFrom: [{secretRef: {name: db}}]
      resources: {limits: {cpu: 500m, memory: 1.5Gi}}
      readinessProbe: {httpGet: {path: /readyz, port: 8081, scheme: HTTP}}
      securityContext: {capabilities: {drop: [ALL], add: [NET_BIND_SERVICE]}, seccompProfile: {type: RuntimeDefault}}
      volumeMounts: [{name: tls, mountPath: /var/run/secrets/kubernetes.io/serviceaccount}]
  volumes:
    - {name: tls, secret: {secretName: tls, defaultMode: 420, items: [{key: tls.key, path: tls.key}]}}
    - {name: kube-api-access-x7k2p, projected: {sources: [{serviceAccountToken: {expirationSeconds: 3607, path: token}}]}}
status:
  phase: Running
  podIP: 10.244.1.7
  qosClass: Burstable
  conditions: [{type: PodReadyToStartContainers, status: "False", reason: ContainersNotReady, message: "containers with unready status: [auth]"}]
  containerStatuses:
    - containerID: containerd://0a1b2c3d4e5f6a7b
      state: {waiting: {reason: CrashLoopBackOff, message: back-off 10s restarting failed container=auth pod=web-7d9f8c6b5-x2k9p}}
`

func TestWhatIsHarmlessIsKept(t *testing.T) {
	g := NewWithT(t)
	for _, document := range []string{
		pod,
		`spec: {replicas: 3, schedule: "*/5 * * * *", timeout: 1h30m, buffers: 256MB, maxSurge: 25%, version: v1.2.3, greeting: Welcome, storageClass: fast-ssd}`,
		`spec: {auth: {enabled: true, mode: basic, passwordSecretRef: {name: db, key: password}}, selector: {matchLabels: {app: web2go1}}}`,
	} {
		want, err := yaml.Marshal(parse(g, document))
		g.Expect(err).NotTo(HaveOccurred())
		g.Expect(strings.Split(maskDocument(g, document), "\n")).To(ConsistOf(strings.Split(string(want), "\n")))
	}
	g.Expect(maskDocument(g, `command: [sh, -c, "exec web --listen 80 --name=a b", "--db=postgres://me:pw@db.shop.svc:5432/shop?a=b"]`)).
		To(MatchYAML(`command: [sh, -c, "exec (masked) --listen (masked) --name=(masked)", "--db=postgres://(masked)@db.shop.svc:5432/shop?(masked)"]`))
}

func TestARandomTokenInFreeTextIsNeverShown(t *testing.T) {
	g, r := NewWithT(t), rand.New(rand.NewPCG(10, 10))
	pick := func(items ...string) string { return items[r.IntN(len(items))] }
	for range 5000 {
		token := randomToken(r, 16+r.IntN(40))
		token = pick(token, token, strings.ToLower(token), strings.ToUpper(token), fmt.Sprintf("%x", token[:12]))
		value, err := json.Marshal(fmt.Sprintf(pick(
			"%s", "%s", "--flag=%s", "-x%s", "-p%s", "a %s b", "%s=", "A=%s", "a: %s\nb: c", `{"a": "%s"}`, "/hooks/%s", "a-%s", "%s.example.com",
			"https://%s@example.com", "https://example.com/%s", "https://example.com/?a=%s", "https://%s.example.com", "run --x '%s' | y",
		), token))
		g.Expect(err).NotTo(HaveOccurred())
		field := pick("config", "value", "data", "note", "url", "key", "path", "host", "type", "script", "id", "message", "command", "args")
		document := fmt.Sprintf(pick(
			`metadata: {annotations: {example.com/%s: %s}}`, `spec: {%s: %s}`, `spec: {a: [{name: b, %s: %s}]}`, `spec: {%s: [%s]}`,
			`spec: {%s: [run, -c, %s]}`, `status: {%s: %s}`, `status: {conditions: [{%s: %s}]}`, `spec: {env: [{name: %s, value: %s}]}`,
			`spec: {containers: [{name: %s, livenessProbe: {exec: {command: [sh, %s]}}}]}`,
		), field, value)
		g.Expect(maskDocument(g, document)).NotTo(ContainSubstring(token[4:14]), document)
	}
}

func TestAPodsCredentialsAreMaskedInItsLog(t *testing.T) {
	text.Forget(t)
	g := NewWithT(t)
	text.ConcealObject(parse(g, `
metadata: {namespace: shop2go1}
spec:
  existingSecret: db-login
  volumes: [{secret: {secretName: serving-cert}}]
  containers:
    - args: [--requirepass, swordfish, --tls-key=/certs/tls.key, --secret=serving-cert, --watch=shop2go1, --id=x9Zq41ab, -print=no such table, python3]
      env: [{name: A, value: hunter2}, {name: URL, value: "amqp://app:opensesame@mq"}, {name: DB, value: mysql80.shop.svc}, {name: LOG, value: verbose}]
      readinessProbe: {exec: {command: [sh, -c, redis-cli -a letmein ping]}}`))
	g.Expect(text.Line("swordfish x9Zq41ab hunter2 opensesame letmein")).To(Equal("(masked) (masked) (masked) (masked) (masked)"))
	const log = "python3: verbose: no such table in shop2go1 at mysql80.shop.svc, and no /certs/tls.key in serving-cert or db-login"
	g.Expect(text.Line(log)).To(Equal(log))
}

func TestEnvValuesAreMaskedInOneMessageOnly(t *testing.T) {
	g := NewWithT(t)
	job := parse(g, `{metadata: {name: migrate}, spec: {env: [{name: A, value: say "when"}, {name: B, value: migrate}, {name: C, value: pw}]}}`)
	const refusal = `Job migrate is invalid: Value:"say \"when\"", Value:"pw"`
	g.Expect(text.MaskValuesOf(refusal, job)).To(Equal(`Job migrate is invalid: Value:"(masked)", Value:(masked)`))
	g.Expect(text.Line(refusal)).To(Equal(refusal))
}
