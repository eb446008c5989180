package matchers

// This file words what a user's matcher made of a live object, without the object's env values, last-applied
// annotation, credentials or Secret data.
//
// Gomega prints, escapes, cuts and transforms values in too many ways to find them all afterwards. So the matcher is
// asked for its message about a masked copy. It may still remember the real object. One of Gomega's own, which runs none
// of the user's code, is therefore matched against the copy too, and if it then says the same, that message is safe.
// Any other message is searched for the values, and for a Secret it is left out.

import (
	"encoding/base64"
	"encoding/json"
	"fmt"
	"maps"
	"reflect"
	"regexp"
	"slices"
	"strings"

	"github.com/onsi/gomega/types"

	"github.com/allpods/allpods/internal/text"
)

var (
	// wholeObject matches a message that prints an object, and not just the field that was asked about.
	wholeObject = regexp.MustCompile(`ObjectMeta: \{|"(?:metadata|apiVersion)": `)
	// cutString matches, in its groups, what Gomega leaves of a string at its length limit and around a difference.
	cutString = regexp.MustCompile(`(?m)([^"\n]+)\.\.\.\n\s*Gomega truncated|: "\.\.\.(.{1,11}?)(?:\.\.\.)?"$|: "(.{1,11})\.\.\."$`)

	maskedBytes = base64.StdEncoding.EncodeToString([]byte(text.Masked))
)

// liveResult is what a matcher made of one state of an object.
type liveResult struct {
	matcher types.GomegaMatcher
	// content is the object, and convert gives it, or a masked copy, the type that the matcher expects.
	content map[string]any
	convert func(map[string]any) (any, error)
	matched bool
	err     error
}

// match runs the matcher on content. Its error is that of converting; the matcher's own is in the result.
func (r liveResult) match(content map[string]any) (liveResult, error) {
	object, err := r.convert(content)
	if err == nil {
		r.matched, r.err = r.matcher.Match(object)
	}
	return r, err
}

// about returns the matcher's error, or its message about content.
func (r liveResult) about(content map[string]any) string {
	object, err := r.convert(content)
	switch {
	case r.err != nil:
		return r.err.Error()
	case err != nil: // a mask does not fit a field's type
		object, _ = r.convert(r.content)
	}
	return innerMessage(r.matcher, object, r.matched)
}

// words returns the matcher's error or message, fit to be shown.
func (r liveResult) words() string {
	if text.Unmasked() {
		return r.about(r.content)
	}
	text.ConcealObject(r.content)
	gomegasOwn := isGomegasOwn(reflect.ValueOf(r.matcher))
	if r.content["apiVersion"] == "v1" && r.content["kind"] == "Secret" {
		return r.wordsOfSecret(gomegasOwn)
	}

	masked := text.MaskPrivate(r.content)
	words := r.about(masked)
	if r.err != nil || wholeObject.MatchString(words) {
		masked = text.MaskObject(r.content)
		words = r.about(masked)
	}
	if gomegasOwn {
		if safe, same := r.again(masked, words); same {
			words = safe
		}
	}
	return text.MaskValuesOf(r.maskCutStrings(words, masked), r.content)
}

func (r liveResult) wordsOfSecret(gomegasOwn bool) string {
	masked := text.MaskObject(r.content)
	data, _ := masked["data"].(map[string]any)
	for key := range data {
		data[key] = maskedBytes
	}
	keys := fmt.Sprintf("the Secret's keys are %q; its values are never shown", slices.Sorted(maps.Keys(data)))
	if r.err != nil {
		keys = "the matcher returned an error; " + keys
	}
	if !gomegasOwn {
		return keys
	}
	safe, same := r.again(masked, r.about(masked))
	if !same {
		return keys
	}
	return text.MaskValuesOf(strings.ReplaceAll(safe, maskedBytes, text.Masked), r.content) + "\n" + keys
}

// again matches the masked copy, and returns words that come from it alone. It reports whether they tell what the
// real words do. Gomega prints maps in random order, so only their lengths can be compared.
func (r liveResult) again(masked map[string]any, original string) (words string, same bool) {
	// The real object is matched last, since ContainElement hands the user what it finds.
	defer func() { _, _ = r.match(r.content) }()
	second, err := r.match(masked)
	if err != nil || second.matched != r.matched || (second.err == nil) != (r.err == nil) {
		return "", false
	}
	words = second.about(masked)
	return words, r.err != nil || len(words) == len(original)
}

// maskCutStrings masks the pieces of strings in words that are in the object and not in its masked copy.
func (r liveResult) maskCutStrings(words string, masked map[string]any) string {
	original, _ := json.Marshal(r.content) // both came from JSON
	shown, _ := json.Marshal(masked)
	for _, match := range cutString.FindAllStringSubmatch(words, -1) {
		piece := strings.Join(match[1:], "")
		if strings.Contains(string(original), piece) && !strings.Contains(string(shown), piece) {
			words = strings.Replace(words, match[0], strings.Replace(match[0], piece, text.Masked, 1), 1)
		}
	}
	return words
}

// isGomegasOwn reports whether v is made of Gomega's own matchers and of plain values, and so runs none of the user's code.
func isGomegasOwn(v reflect.Value) bool {
	var parts []reflect.Value
	switch kind := v.Kind(); {
	case kind == reflect.Interface:
		return v.IsNil() || isGomegasOwn(v.Elem())
	case v.Type().Implements(reflect.TypeFor[types.GomegaMatcher]()):
		v = reflect.Indirect(v)
		if v.Kind() != reflect.Struct || !strings.HasPrefix(v.Type().PkgPath(), "github.com/onsi/gomega/") {
			return false
		}
		for i := range v.NumField() {
			parts = append(parts, v.Field(i))
		}
	case kind == reflect.Func:
		return v.IsNil()
	case kind == reflect.Slice || kind == reflect.Map:
		for _, item := range v.Seq2() {
			parts = append(parts, item)
		}
	}
	return !slices.ContainsFunc(parts, func(part reflect.Value) bool { return !isGomegasOwn(part) })
}

// shownError returns the matcher's error with its words fit to be shown. byRef is set if the target was a kube.Ref.
func (r liveResult) shownError(byRef bool) error {
	words := r.words()
	if byRef && strings.Contains(r.err.Error(), "HaveField could not find") {
		// The dump of the object says nothing that the advice does not.
		words = fieldDump.ReplaceAllString(words, "$1") + "\n" + needsType
	}
	return &rewordedError{words, func() error { return r.err }}
}

var fieldDump = regexp.MustCompile(`(?s) in struct.*?(\nthe [^\n]*keys are.*)?$`)

const needsType = "for a kube.Ref the matcher gets an *unstructured.Unstructured; for a typed object, pass one with only its name " +
	"and namespace set, as in &appsv1.Deployment{ObjectMeta: metav1.ObjectMeta{Namespace: ns, Name: name}}"

// rewordedError has other text than its cause. It holds that in a function, since Gomega prints an error's fields too.
type rewordedError struct {
	words string
	cause func() error
}

func (e *rewordedError) Error() string { return e.words }
func (e *rewordedError) Unwrap() error { return e.cause() }
