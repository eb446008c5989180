// Command corpus scores the conventions of internal/health on objects whose health others have labelled.
//
//	go run ./hack/corpus [-v] objects.jsonl
//
// Each line of the file is a JSON object with the fields group, kind, file, health and object. docs/kinds.md has the method.
package main

import (
	"encoding/json"
	"errors"
	"flag"
	"fmt"
	"io"
	"log"
	"os"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	utiljson "k8s.io/apimachinery/pkg/util/json"
	"k8s.io/client-go/kubernetes/scheme"

	"github.com/allpods/allpods/framework/workload"
	"github.com/allpods/allpods/internal/health"
)

type labelled struct {
	Group, Kind, File, Health string
	Object                    json.RawMessage
}

type tally struct{ wrong, all int }

func (t tally) String() string {
	return fmt.Sprintf("%d of %d (%.1f%%)", t.wrong, t.all, 100*float64(t.wrong)/float64(t.all))
}

func main() {
	log.SetFlags(0)
	verbose := flag.Bool("v", false, "list each object that is judged wrongly")
	flag.Parse()
	if flag.NArg() != 1 {
		log.Fatal("usage: corpus [-v] objects.jsonl")
	}
	file, err := os.Open(flag.Arg(0))
	if err != nil {
		log.Fatal(err)
	}
	mistakes := io.Discard
	if *verbose {
		mistakes = os.Stdout
	}
	healthy, unhealthy, err := score(file, mistakes)
	if err != nil {
		log.Fatalf("%s: %v", flag.Arg(0), err)
	}
	fmt.Printf("unhealthy objects that pass: %v\nhealthy objects that fail: %v\n", unhealthy, healthy)
}

func score(corpus io.Reader, mistakes io.Writer) (healthy, unhealthy tally, err error) {
	decoder := json.NewDecoder(corpus)
	for number := 1; decoder.More(); number++ {
		var c labelled
		object := &unstructured.Unstructured{}
		if err := decoder.Decode(&c); err != nil {
			return healthy, unhealthy, fmt.Errorf("case %d: %w", number, err)
		}
		// Unlike encoding/json, this reads whole numbers as a client does.
		if err := utiljson.Unmarshal(c.Object, &object.Object); err != nil {
			return healthy, unhealthy, fmt.Errorf("the object of case %d: %w", number, err)
		}
		objection := objectionTo(object)
		t, wrong := &unhealthy, objection == ""
		switch {
		case isBuiltIn(c.Group):
			continue
		case c.Health == "Healthy" && object.GetDeletionTimestamp() == nil && !contradictsItsSpec(object):
			t, wrong = &healthy, objection != ""
		case c.Health != "Progressing" && c.Health != "Degraded":
			continue
		}
		t.all++
		if wrong {
			t.wrong++
			_, _ = fmt.Fprintf(mistakes, "%s\t%s/%s\t%s\t%s\n", c.Health, c.Group, c.Kind, c.File, objection)
		}
	}
	if healthy.all == 0 || unhealthy.all == 0 {
		err = errors.New("it needs both healthy and unhealthy objects")
	}
	return healthy, unhealthy, err
}

func isBuiltIn(group string) bool {
	return scheme.Scheme.IsGroupRegistered(group) || group == "apiextensions.k8s.io" || group == "apiregistration.k8s.io"
}

// contradictsItsSpec reports whether an object has another number of replicas than it asks for. No verdict on pods may pass that.
func contradictsItsSpec(object *unstructured.Unstructured) bool {
	asked, hasSpec, _ := unstructured.NestedInt64(object.Object, "spec", "replicas")
	reported, hasStatus, _ := unstructured.NestedInt64(object.Object, "status", "replicas")
	return hasSpec && hasStatus && asked != reported
}

// objectionTo judges by the conventions alone, as for a kind with a status subresource. It returns "" for a pass.
func objectionTo(object *unstructured.Unstructured) string {
	if object.GetGeneration() == 0 {
		object.SetGeneration(1) // as the API server would
	}
	vetoes, err := health.Judge(object, workload.KindRule{}, health.Options{HasStatus: true})
	switch {
	case err != nil:
		return "error: " + err.Error()
	case len(vetoes) > 0:
		return vetoes[0].Message
	}
	return ""
}
