package manifest

// This file keeps the values of manifests and kubeconfigs out of errors that others have worded. It removes whatever
// such an error quotes whole, since that may hold values which we never saw, and masks the known ones in the rest.

import (
	"errors"
	"regexp"
	"strconv"
	"strings"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/allpods/allpods/internal/text"
)

var (
	unknownAnchor = regexp.MustCompile(`unknown anchor '.*' referenced`)
	// quotesFile matches where the YAML libraries and clientcmd quote their input. Its groups are kept.
	quotesFile = regexp.MustCompile("(?s) `.*`|(anchor) '.*'|(map key| in list|invalid 'proxy-url').*")
	// quotesField matches what precedes a value in the API server's refusals.
	quotesField = regexp.MustCompile(`(?:Invalid|Unsupported|Duplicate) value: `)
)

// withoutContent returns a parser's error without what it quotes of the file.
func withoutContent(err error) error {
	message := unknownAnchor.ReplaceAllString(err.Error(), "unknown anchor (a value that starts with * needs quotes)")
	return errors.New(quotesFile.ReplaceAllString(message, "$1$2"))
}

// redacted is the server's error in other words. What it means is still told from the original: see [serverSays].
type redacted struct {
	message  string
	original error
}

func (r redacted) Error() string { return r.message }
func (r redacted) Unwrap() error { return r.original }

// withoutValues returns the server's refusal of an object without its Secret data and env values.
func withoutValues(err error, objects ...*unstructured.Unstructured) error {
	if !errors.As(err, new(apierrors.APIStatus)) || text.Unmasked() {
		return err
	}
	message := withoutStructures(err.Error())
	if apierrors.IsInvalid(err) && !deniedByWebhook(err) {
		message, _, _ = strings.Cut(message, "\n") // the rest is a diff of the old object and the new
	}
	for _, object := range objects {
		message = text.MaskValuesOf(message, object.Object)
	}
	return redacted{message, err}
}

// withoutStructures masks each quoted value that is a map or a list, such as a Job's whole template.
func withoutStructures(message string) string {
	var kept strings.Builder
	for {
		found := quotesField.FindStringIndex(message)
		if found == nil {
			return kept.String() + message
		}
		value := firstValue(message[found[1]:])
		kept.WriteString(message[:found[1]])
		message = message[found[1]+len(value):]
		if strings.ContainsAny(value, "{[") {
			value = text.Masked
		}
		kept.WriteString(value)
	}
}

// firstValue returns the value that s starts with, in JSON or in Go's syntax: servers differ.
func firstValue(s string) string {
	depth := 0
	for i := 0; i < len(s); i++ {
		switch c := s[i]; {
		case c == '"':
			quoted, err := strconv.QuotedPrefix(s[i:])
			if err != nil {
				return s
			}
			i += len(quoted) - 1
		case depth == 0 && strings.IndexByte(":,]", c) >= 0:
			return s[:i]
		case c == '{' || c == '[':
			depth++
		case c == '}' || c == ']':
			depth--
		}
	}
	return s
}
