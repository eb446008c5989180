package apply_test

// These tests put the same files through the real kubectl and through Apply, and compare what is stored.

import (
	"bytes"
	"encoding/json"
	"fmt"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	. "github.com/onsi/gomega"
	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/types"

	"github.com/allpods/allpods/suites/internal/stage"
)

func run(s *stage.Stage, command *exec.Cmd) []byte {
	s.T.Helper()
	var stderr bytes.Buffer
	command.Stderr = &stderr
	output, err := command.Output()
	s.Expect(err).NotTo(HaveOccurred(), "%s: %s", command, &stderr)
	return output
}

func kubectl(s *stage.Stage, args ...string) []byte {
	s.T.Helper()
	kubeconfig, err := s.Cluster.Kubeconfig()
	s.Must(err)
	cache := filepath.Join(filepath.Dir(kubeconfig), "cache") // it goes with the connection
	return run(s, exec.CommandContext(s.Ctx, "kubectl", append([]string{"--kubeconfig", kubeconfig, "--cache-dir", cache}, args...)...))
}

// stored returns each object of the files as JSON, without what differs between two that were made alike.
func stored(s *stage.Stage, namespace string, files ...string) map[string]string {
	s.T.Helper()
	args := []string{"get", "-o", "json", "-f", strings.Join(files, ",")}
	if namespace != "" {
		args = append(args, "-n", namespace)
	}
	output := kubectl(s, args...)
	if namespace != "" {
		output = bytes.ReplaceAll(output, []byte(namespace), []byte("NAMESPACE"))
	}
	var list unstructured.UnstructuredList
	s.Must(list.UnmarshalJSON(output))
	if list.GetKind() != "List" {
		list.Items = []unstructured.Unstructured{{Object: list.Object}}
	}
	objects := map[string]string{}
	for _, item := range list.Items {
		for _, field := range []string{
			"status", "spec clusterIP", "spec clusterIPs", "metadata uid", "metadata resourceVersion", "metadata creationTimestamp",
			"metadata generation", "metadata annotations deployment.kubernetes.io/revision",
		} {
			unstructured.RemoveNestedField(item.Object, strings.Fields(field)...)
		}
		text, err := json.MarshalIndent(item.Object, "", " ")
		s.Must(err)
		objects[item.GetKind()+" "+item.GetName()] = string(text)
	}
	return objects
}

func expectSame(s *stage.Stage, got, want map[string]string, how string) {
	s.T.Helper()
	s.Expect(got).NotTo(BeEmpty())
	for name := range got {
		if got[name] != want[name] {
			s.T.Errorf("%s: %s is\n%s\nbut kubectl stores\n%s", how, name, got[name], want[name])
		}
	}
}

func deployment(name, spec, podSpec string) string {
	return "apiVersion: apps/v1\nkind: Deployment\nmetadata: {name: " + name + "}\n" +
		"spec: {replicas: 0, selector: {matchLabels: {a: b}}, template: {metadata: {labels: {a: b}}, spec: {" + podSpec + "}}, " + spec + "}\n"
}

func container(name, fields string) string {
	return deployment(name, "", "containers: [{name: app, image: app, "+fields+"}]")
}

func core(kind, metadata, fields string) string {
	return "apiVersion: v1\nkind: " + kind + "\nmetadata: {name: " + metadata + "}\n" + fields + "\n"
}

func custom(name, spec string) string {
	return "apiVersion: $NS.example.io/v1\nkind: Widget\nmetadata: {name: " + name + "}\nspec: {" + spec + "}\n"
}

const (
	app      = "containers: [{name: app, image: app}]"
	repeated = `hostAliases: [{ip: 10.0.0.1, hostnames: [a]}, {ip: 10.0.0.1, hostnames: [b]}], imagePullSecrets: [{name: a}, {name: a}],
  containers: [{name: app, image: IMAGE, env: [{name: A, value: one}, {name: B, value: b}, {name: A, value: two}],
  ports: [{containerPort: 80, name: a}, {containerPort: 80, name: b}]}]`
)

// changes are two versions of each object. A server-side apply can store the first versions of these.
var changes = [][2]string{
	{container("dropped-env", "env: [{name: A, value: a}, {name: B, value: b}]"), container("dropped-env", "env: [{name: B, value: c}]")},
	{container("reordered", "env: [{name: A, value: a}, {name: B, value: b}]"), container("reordered", "env: [{name: B, value: b}, {name: A, value: a}]")},
	{container("shared", "env: [{name: A, value: a}], args: [a, b]"), container("shared", "env: [{name: B, value: b}], args: [a]")},
	{container("port", "ports: [{containerPort: 80}, {containerPort: 81}]"), container("port", "ports: [{containerPort: 81, name: web}]")},
	{container("source", "env: [{name: A, value: a}]"), container("source", "env: [{name: A, valueFrom: {fieldRef: {fieldPath: metadata.name}}}]")},
	{container("probe", "livenessProbe: {exec: {command: [a]}}"), container("probe", "livenessProbe: {tcpSocket: {port: 80}}")},
	{container("emptied", "resources: {limits: {cpu: 0.5, memory: 1Gi}}"), container("emptied", "resources: {limits: {cpu: null, memory: 1Gi}}")},
	{deployment("renamed", "", app), deployment("renamed", "", "containers: [{name: main, image: app}]")},
	{deployment("recreate", "", app), deployment("recreate", "strategy: {type: Recreate}", app)},
	{deployment("selector", "", app+", nodeSelector: {a: b, c: d}"), deployment("selector", "", app+", nodeSelector: {a: b}")},
	{deployment("volume", "", app+", volumes: [{name: a, emptyDir: {}}]"), deployment("volume", "", app+", volumes: [{name: a, configMap: {name: a}}]")},
	{core("ConfigMap", "shared, labels: {a: b, c: d}, annotations: {}", "data: {a: b, c: d}"), core("ConfigMap", "shared, labels: {a: e}", "data: {a: b}")},
	{core("ConfigMap", "held, finalizers: [a.io/a, a.io/b]", ""), core("ConfigMap", "held, finalizers: [a.io/b, a.io/c]", "")},
	{core("Secret", "data", "data: {a: c291cA==, b: ZmlzaA==}"), core("Secret", "data", "data: {a: dGVh}\nstringData: {c: made-up}")},
	{core("Service", "web", "spec: {selector: {a: b, c: d}, ports: [{port: 80}]}"), core("Service", "web", "spec: {selector: {a: b}, ports: [{port: 81}]}")},
	{core("Service", "headless", "spec: {clusterIP: None, ports: [{port: 80}]}"), core("Service", "headless", "spec: {clusterIP: None}")},
	{core("ServiceAccount", "puller", "imagePullSecrets: [{name: a}, {name: b}]\nsecrets: [{name: a}]"), core("ServiceAccount", "puller", "secrets: [{name: b}]")},
	{deployment("init", "", app+", initContainers: [{name: a, image: a}, {name: b, image: b}]"), deployment("init", "", app+", initContainers: [{name: c, image: c}, {name: a, image: a}]")},
	{deployment("tolerant", "minReadySeconds: 3", app+", tolerations: [{key: a}, {key: b}]"), deployment("tolerant", "", app+", tolerations: []")},
	{custom("custom", "a: b, list: [1, 2], map: {c: d, e: f}"), custom("custom", "list: [2], map: {c: null, e: g}")},
	{"kind: List\napiVersion: v1\nitems: [{apiVersion: v1, kind: ConfigMap, metadata: {name: item}, data: {a: b}}]\n", core("ConfigMap", "item", "")},
}

// clientSideChanges start from what a server-side apply refuses or misreads.
var clientSideChanges = [][2]string{
	{deployment("null-pool", "", app+", nodeSelector: {pool: }"), deployment("null-pool", "", app+", nodeSelector: {pool: , zone: a}")},
	{container("null-limit", "resources: {limits: {cpu: }}"), container("null-limit", "resources: {limits: {cpu: , memory: 1Gi}}")},
	{core("ConfigMap", "nulls, labels: {a: }, annotations: {b: }", "data: {c: }"), core("ConfigMap", "nulls, labels: null, annotations: null", "data:")},
	{core("ConfigMap", "control", `data: {a: "1\u00852\u007f3\u009d"}`), core("ConfigMap", "control", `data: {a: "\u009d\u0085", b: "\u007f\u2028<&>"}`)},
	{custom("nulls", "a: , list: [{b: }], map: {c: }"), custom("nulls", "a: b, list: [{b: , c: d}], map: ")},
	{container("twice", "env: [{name: A, value: a}, {name: A, value: b}]"), container("twice", "env: [{name: B, value: b}]")},
	{deployment("repeats", "", strings.Replace(repeated, "IMAGE", "a", 1)), deployment("repeats", "", strings.Replace(repeated, "IMAGE", "b", 1))},
}

func version(s *stage.Stage, i int, pairs [][2]string) string {
	var documents []string
	for _, pair := range pairs {
		documents = append(documents, pair[i])
	}
	return save(s, documents...)
}

// meddle changes two objects as a controller or a person would.
func meddle(s *stage.Stage, namespace string) {
	client := s.Client
	_, err := client.CoreV1().ConfigMaps(namespace).Patch(s.Ctx, "shared", types.MergePatchType,
		[]byte(`{"metadata": {"labels": {"theirs": "x"}, "annotations": {"theirs": "x"}}, "data": {"a": "changed", "theirs": "x"}}`), metav1.PatchOptions{})
	s.Must(err)
	_, err = client.AppsV1().Deployments(namespace).Patch(s.Ctx, "shared", types.StrategicMergePatchType,
		[]byte(`{"spec": {"minReadySeconds": 5, "template": {"spec": {"containers": [
			{"name": "app", "env": [{"name": "THEIRS", "value": "x"}]}, {"name": "sidecar", "image": "sidecar"}]}}}}`), metav1.PatchOptions{})
	s.Must(err)
}

func TestSequencesStoreWhatKubectlStores(t *testing.T) {
	s := stage.New(t)
	s.Must(apply(s, strings.Replace(crd, "properties: {size: {type: integer}}", "x-kubernetes-preserve-unknown-fields: true", 1)))
	tools := map[string]func(namespace, file string){
		"kubectl": func(namespace, file string) { kubectl(s, "apply", "-n", namespace, "-f", file) },
		"ours":    func(namespace, file string) { s.Must(s.Cluster.Apply(s.Ctx, namespace, file)) },
		// A kept cluster has objects that were applied so.
		"server": func(namespace, file string) {
			kubectl(s, "apply", "--server-side", "--field-manager=allpods", "-n", namespace, "-f", file)
		},
	}
	var want [3]map[string]string
	for _, turns := range [][3]string{
		{"kubectl", "kubectl", "kubectl"}, {"ours", "ours", "ours"}, {"kubectl", "ours", "kubectl"}, {"ours", "kubectl", "ours"}, {"server", "ours", "ours"},
	} {
		pairs, namespace := changes, s.NS+"-"+strings.Join(turns[:], "-")
		if turns[0] != "server" {
			pairs = slices.Concat(changes, clientSideChanges)
		}
		stage.Create(s, &corev1.Namespace{ObjectMeta: metav1.ObjectMeta{Name: namespace}})
		// The first version, the second, and the first again.
		for step, tool := range turns {
			file := version(s, step%2, pairs)
			tools[tool](namespace, file)
			if step == 0 {
				meddle(s, namespace)
			}
			got := stored(s, namespace, file)
			if step == 2 {
				// kubectl merges these wrongly, and the next test has them.
				delete(got, "Secret data")
				delete(got, "Deployment twice")
			}
			if want[step] == nil {
				want[step] = got
			} else if tool != "server" {
				expectSame(s, got, want[step], strings.Join(turns[:step+1], " then "))
			}
		}
	}
}

// kubectl reports success on these, and stores something other than the manifest.
func TestTheManifestWinsWhereKubectlMergesWrongly(t *testing.T) {
	s := stage.New(t)
	const tcp, udp = "{name: tcp, port: 53}", "{name: udp, port: 53, protocol: UDP}"
	first := save(s,
		core("Secret", "key", "stringData: {a: made-up-a, b: made-up-b}"),
		core("Service", "dns", "spec: {ports: ["+tcp+"]}"),
		container("web", "env: [{name: A, value: one}, {name: B, value: b}, {name: A, value: two}]"),
		container("twice", "env: [{name: B, value: b}]"),
	)
	kubectl(s, "apply", "-n", s.NS, "-f", first)
	key := &corev1.Secret{ObjectMeta: metav1.ObjectMeta{Name: "key"}}
	stage.Update(s, key, func(live *corev1.Secret) { live.Data["theirs"] = []byte("x") })

	s.Must(apply(s,
		core("Secret", "key", "stringData: {a: made-up-c}"),
		core("Service", "dns", "spec: {ports: ["+tcp+", "+udp+"]}"),
		container("web", "env: [{name: A, value: one}, {name: B, value: b}, {name: A, value: three}]"),
		container("twice", "env: [{name: A, value: a}, {name: A, value: b}]"),
	))
	s.Expect(stage.Get(s, key).Data).To(Equal(map[string][]byte{"a": []byte("made-up-c"), "theirs": []byte("x")}))
	dns := &corev1.Service{ObjectMeta: metav1.ObjectMeta{Name: "dns"}}
	s.Expect(stage.Get(s, dns).Spec.Ports).To(HaveExactElements(HaveField("Protocol", corev1.ProtocolTCP), HaveField("Protocol", corev1.ProtocolUDP)))
	web := stage.Get(s, &appsv1.Deployment{ObjectMeta: metav1.ObjectMeta{Name: "web"}})
	s.Expect(web.Spec.Template.Spec.Containers[0].Env).To(HaveExactElements(HaveField("Value", "one"), HaveField("Value", "b"), HaveField("Value", "three")))
	twice := stage.Get(s, &appsv1.Deployment{ObjectMeta: metav1.ObjectMeta{Name: "twice"}})
	s.Expect(twice.Spec.Template.Spec.Containers[0].Env).To(HaveExactElements(HaveField("Value", "a"), HaveField("Value", "b")))

	s.Must(apply(s, core("Secret", "key", ""), core("Service", "dns", "spec: {ports: ["+udp+"]}")))
	s.Expect(stage.Get(s, key).Data).To(Equal(map[string][]byte{"theirs": []byte("x")}))
	s.Expect(stage.Get(s, dns).Spec.Ports).To(HaveExactElements(HaveField("Protocol", corev1.ProtocolUDP)))
}

func TestAKeyOfStringDataThatWasAppliedServerSideIsDropped(t *testing.T) {
	s := stage.New(t)
	kubectl(s, "apply", "--server-side", "--field-manager=allpods", "-n", s.NS, "-f", save(s, secret+"stringData: {a: made-up-a, b: made-up-b}\n"))
	s.Must(apply(s, secret+"stringData: {a: made-up-a}\n"))
	s.Expect(stage.Get(s, &corev1.Secret{ObjectMeta: metav1.ObjectMeta{Name: "key"}}).Data).To(Equal(map[string][]byte{"a": []byte("made-up-a")}))
}

// filesOf downloads a Go module, and returns those of its files that match the patterns, but for kustomize's own.
func filesOf(s *stage.Stage, module string, patterns ...string) []string {
	download := exec.CommandContext(s.Ctx, "go", "mod", "download", "-json", module)
	download.Dir = s.T.TempDir()
	var downloaded struct{ Dir string }
	s.Must(json.Unmarshal(run(s, download), &downloaded))
	var files []string
	for _, pattern := range patterns {
		found, err := filepath.Glob(filepath.Join(downloaded.Dir, pattern))
		s.Must(err)
		s.Expect(found).NotTo(BeEmpty(), pattern)
		files = append(files, found...)
	}
	return slices.DeleteFunc(files, func(file string) bool { return strings.HasPrefix(filepath.Base(file), "kustomiz") })
}

// expectAsKubectl has kubectl store each version of some files and remove them, and then Apply do the same, twice each.
// The last version stays.
func expectAsKubectl(s *stage.Stage, mode string, versions ...[]string) {
	s.T.Helper()
	var want []map[string]string
	for _, files := range versions {
		kubectl(s, "apply", mode, "-f", strings.Join(files, ","))
		want = append(want, stored(s, "", files...))
	}
	kubectl(s, "delete", "--ignore-not-found", "-f", strings.Join(slices.Concat(versions...), ","))
	for i, files := range versions {
		for _, how := range []string{"applied", "applied again"} {
			s.Must(s.Cluster.Apply(s.Ctx, "", files...))
			expectSame(s, stored(s, "", files...), want[i], fmt.Sprintf("version %d, %s", i+1, how))
		}
	}
}

const clientSide, serverSide = "--server-side=false", "--server-side"

// It runs alone: a namespace is not deleted while an APIService is broken, and these webhooks refuse every pod.
func TestLeaderWorkerSetIsStoredAsByKubectl(t *testing.T) {
	s := stage.Serial(t)
	files := func(patterns ...string) []string { return filesOf(s, "sigs.k8s.io/lws@v0.10.0", patterns...) }
	// kubectl can apply this CRD only server-side: it is too large for the annotation.
	expectAsKubectl(s, serverSide, files("config/crd/bases/leaderworkerset*"))
	expectAsKubectl(s, clientSide, files(
		"config/manager/manager.yaml", "config/rbac/*.yaml", "config/webhook/service.yaml", "docs/examples/vllm/GPU/lws.yaml",
	))
	// These are versions of one object.
	expectAsKubectl(s, clientSide, files("docs/examples/sample/lws-exclusive-placement.yaml"), files("docs/examples/sample/lws.yaml"))
	webhooks := files("config/webhook/manifests.yaml")
	defer kubectl(s, "delete", "-f", webhooks[0])
	expectAsKubectl(s, clientSide, webhooks)
}

func TestAnUpgradeOfKwokIsStoredAsByKubectl(t *testing.T) {
	s := stage.New(t)
	release := func(version string) []string {
		rendered := kubectl(s, "kustomize", filesOf(s, "sigs.k8s.io/kwok@"+version, "kustomize/kwok")[0])
		return []string{save(s, string(rendered))}
	}
	expectAsKubectl(s, clientSide, release("v0.7.0"), release("v0.8.0"))
}
