package kind

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"strings"
	"time"

	"sigs.k8s.io/kind/pkg/cluster/constants"

	"github.com/allpods/allpods/internal/host"
	"github.com/allpods/allpods/internal/lifecycle"
)

const (
	docker = "docker"
	podman = "podman"

	// kind labels each node with its cluster and its role.
	clusterLabel = "io.x-k8s.kind.cluster"
	roleLabel    = "io.x-k8s.kind.role"
	// ownerLabel holds the ID of the record of the run that created a container or volume.
	ownerLabel = "dev.allpods.owner"

	// The commands that list things.
	allContainers = "ps --all"
	allVolumes    = "volume ls"

	answerTimeout = 30 * time.Second
)

// identityFormats tell one daemon or store from another, whichever context or socket is in use.
var identityFormats = map[string]string{
	docker: "{{.ID}}",
	podman: "{{.Host.Hostname}}:{{.Store.GraphRoot}}",
}

// engine is a container engine that has answered.
type engine struct {
	name, path, identity string
}

// findEngine asks the engine itself, since kind takes a client with no daemon for a working one.
func findEngine(ctx context.Context) (engine, error) {
	candidates := []string{docker, podman}
	if name := os.Getenv("KIND_EXPERIMENTAL_PROVIDER"); name != "" {
		if identityFormats[name] == "" {
			return engine{}, fmt.Errorf("KIND_EXPERIMENTAL_PROVIDER is %q: set it to docker or podman, or unset it", name)
		}
		candidates = []string{name}
	}
	var failures []error
	for _, name := range candidates {
		e, err := probeEngine(ctx, name)
		if err == nil || ctx.Err() != nil {
			return e, context.Cause(ctx)
		}
		failures = append(failures, err)
	}
	return engine{}, fmt.Errorf("no container engine answers: install and start Docker or Podman, "+
		"or set ALLPODS_KUBECONFIG to use a running cluster\n%w", errors.Join(failures...))
}

func probeEngine(ctx context.Context, name string) (engine, error) {
	path, err := exec.LookPath(name)
	if err != nil {
		return engine{}, err
	}
	ctx, cancel := context.WithTimeoutCause(ctx, answerTimeout, fmt.Errorf("no answer in %s", answerTimeout))
	defer cancel()
	e := engine{name: name, path: path}
	e.identity, err = e.run(ctx, "info", "--format", identityFormats[name])
	if err == nil && e.identity == "" {
		// Some Docker clients succeed with an empty answer when the daemon is down.
		_, err = e.run(ctx, "ps", "--quiet")
	}
	return e, err
}

// run returns what a command prints. An error quotes the engine's own words.
func (e engine) run(ctx context.Context, args ...string) (string, error) {
	return e.feed(ctx, nil, args...)
}

// feed is run with standard input.
func (e engine) feed(ctx context.Context, input io.Reader, args ...string) (string, error) {
	var stdout, stderr bytes.Buffer
	cmd := exec.CommandContext(ctx, e.path, args...)
	cmd.Stdin, cmd.Stdout, cmd.Stderr = input, &stdout, &stderr
	cmd.WaitDelay = time.Second
	// Ctrl-C reaches each process of the terminal's group, and would cut a removal short.
	err := host.Detach(cmd)
	if err == nil {
		err = cmd.Run()
	}
	if err != nil {
		return "", fmt.Errorf("`%s %s`: %w%s", e.name, strings.Join(args, " "), cmp.Or(context.Cause(ctx), err),
			lifecycle.Tail(append(stdout.Bytes(), stderr.Bytes()...)))
	}
	return strings.TrimSpace(stdout.String()), nil
}

// list returns the IDs that a listing command gives for a label.
func (e engine) list(ctx context.Context, command, label, value string) ([]string, error) {
	ids, err := e.run(ctx, append(strings.Fields(command), "--quiet", "--filter", "label="+label+"="+value)...)
	return strings.Fields(ids), err
}

// node is one of a cluster's containers.
type node struct {
	name, role, owner string
	running           bool
}

func (n node) runsPods() bool {
	return n.role == constants.ControlPlaneNodeRoleValue || n.role == constants.WorkerNodeRoleValue
}

func (e engine) nodes(ctx context.Context, cluster string) ([]node, error) {
	ids, err := e.list(ctx, allContainers, clusterLabel, cluster)
	if err != nil || len(ids) == 0 {
		return nil, err
	}
	format := fmt.Sprintf(`{{.Name}},{{.State.Running}},{{index .Config.Labels %q}},{{index .Config.Labels %q}}`, roleLabel, ownerLabel)
	table, err := e.run(ctx, append([]string{"container", "inspect", "--format", format}, ids...)...)
	if err != nil {
		return nil, err
	}
	var nodes []node
	for line := range strings.Lines(table) {
		f := strings.Split(strings.TrimSpace(line), ",")
		if len(f) != 4 {
			return nil, fmt.Errorf("`%s container inspect` printed %q for the format %s", e.name, line, format)
		}
		nodes = append(nodes, node{name: strings.TrimPrefix(f[0], "/"), running: f[1] == "true", role: f[2], owner: f[3]})
	}
	return nodes, nil
}

// remove deletes the containers and volumes that carry an owner's label, and so can touch nobody else's.
func (e engine) remove(ctx context.Context, owner string) error {
	each := func(listing, command string) error {
		ids, err := e.list(ctx, listing, ownerLabel, owner)
		if len(ids) > 0 {
			_, err = e.run(ctx, append(strings.Fields(command), ids...)...)
		}
		return err
	}
	if e.name == podman {
		// Its rm would wait for an orderly shutdown. This fails for a node that has stopped already.
		_ = each(allContainers, "kill")
	}
	if err := each(allContainers, "rm --force --volumes"); err != nil {
		return err
	}
	return each(allVolumes, "volume rm --force")
}

// removalCommand is for the user, who need not have kind's own program unless it made the cluster.
func (e engine) removalCommand(cluster string, nodes []node) string {
	owner := nodes[0].owner
	if owner == "" {
		return "kind delete cluster --name " + cluster
	}
	command := e.name + " rm --force --volumes"
	for _, n := range nodes {
		command += " " + n.name
	}
	if e.name == podman {
		command += " && podman volume prune --force --filter label=" + ownerLabel + "=" + owner
	}
	return command
}
