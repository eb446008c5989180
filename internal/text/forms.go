package text

// This file finds what is a credential by its form alone. It serves for logs, events and errors, which must be shown
// although nothing in them is known to be harmless. So it is the one deny-list, and it spares what is likely prose.

import (
	"regexp"
	"slices"
	"strings"
)

const (
	credentialWord = `(?:pass(?:word|wd|phrase)|(?:require|master|[_-])pass|[_;-]pwd|token|secret|(?:api|access|account|secret|private|certificate|client)[-_.]?key(?:-data)?)`
	lineBreak      = `(?:\s|\\[nr])`
	// keyLines are the lines of a PEM block. The last may be short.
	keyLines = `([A-Za-z\d+/]{16,}(?:` + lineBreak + `+[A-Za-z\d+/]{16,})*(?:` + lineBreak + `+(?:[A-Za-z\d+/]{4})*[A-Za-z\d+/]{2,3}=|` + lineBreak + `+(?:[A-Za-z\d+/]{4})+)?=*)`
	// quotedOrBare is a value in quotes, in escaped quotes, or up to a space.
	quotedOrBare = `(?:"((?:[^"\\]|\\.)+)|\\"([^"]+)\\"|'([^']+)|([^\s"'\\&=][^\s"'&]*))`
)

// form is a pattern whose groups, where they match, are credentials. It is tried on each line that has a hint.
type form struct {
	hints   []string
	pattern *regexp.Regexp
	// harmless matches what the pattern takes for a credential by mistake. It may be nil.
	harmless *regexp.Regexp
}

var (
	credentialHints = []string{"pass", "pwd", "token", "secret", "ikey", "skey", "ekey", "tkey", "_key", "-key", ".key"}
	// A setting, a path, a namespace and name, the name of a certificate, a variable, a type as Gomega prints it, or a mask.
	notAValue = `(?i:true|false|null|<?nil>?|none)[,;})\]]*$|/[a-z][a-z/._-]*:?$|[a-z][a-z\d-]*/[a-z][a-z.-]*(?:-\d)?$|` +
		`(?:[a-z]+[.-])*(?:tls|certs?)(?:[.-][a-z]+)*$|\$[({]|[{\[]|<(?:string>|\[\]|map\[)|\*+$|\(masked\)`

	noValue = regexp.MustCompile(`^(?:` + notAValue + `)`)

	// userInfo reaches to a URL's last @, since people put @ and / in passwords without escaping them.
	userInfo = form{
		[]string{"@"}, regexp.MustCompile(`://([^\s"]+)@(?:[^s]|s[^h]|sh[^a]|sha\D|$)`),
		regexp.MustCompile(`^(?:[\w-]+(?:\.[\w-]+)+|localhost|\[[\w:]+\])(?::\d+)?[/?][^:]*$|^/`),
	}

	forms = []form{
		userInfo,
		{[]string{"@tcp(", "@unix("}, regexp.MustCompile(`[\w.-]:([^\s"]+)@(?:tcp|unix)\(`), nil},
		{[]string{"_proxy="}, regexp.MustCompile(`(?i)_proxy=([^\s"/:]+:[^\s"/][^\s"]*)@`), nil},
		{[]string{"eyj"}, regexp.MustCompile(`(eyJ[\w-]{8,}\.[\w-]{8,}\.[\w-]*)`), nil},
		{
			[]string{"authorization"},
			regexp.MustCompile(`(?i)authorization\\?["']?[:=] ?[\["'\\]*(?:(?:bearer|basic|token|apikey) +([^\s"'\\\]]+)|([\w+/=.-]*\d[\w+/=.-]{7,}))`), nil,
		},
		{[]string{"bearer "}, regexp.MustCompile(`(?i)bearer ([\w+/=.~-]{8,})`), regexp.MustCompile(`^[A-Za-z]{1,14}\.?$`)},
		{credentialHints, regexp.MustCompile(`(?i)` + credentialWord + `(?:=| = |\\?" ?: ?(?:<string>)?)` + quotedOrBare), noValue},
		// A line of YAML.
		{credentialHints, regexp.MustCompile(`(?i)^[\s-]*[\w.-]*` + credentialWord + `: +([^\s"']+)\s*$`), regexp.MustCompile(`^(?:` + notAValue + `|[|>])`)},
		// Elsewhere, after a colon or a flag, a word is more likely prose: "cannot get token: connection refused".
		{
			credentialHints, regexp.MustCompile(`(?i)(?:` + credentialWord + `: ?|(?:^|[\s"\[])--[\w-]*` + credentialWord + ` )` + quotedOrBare),
			regexp.MustCompile(`^(?:` + notAValue + `|-|\W$|(?:[A-Za-z][a-z-]*|[A-Z]{2,4})[.,:;)]?$|[A-Za-z]+\d?:$|\d{1,3}[.,:;]?$)`),
		},
	}

	// privateKey finds a key by its first line or by its last, since a log may be cut. Its lines may be joined or quoted.
	privateKey = form{pattern: regexp.MustCompile(
		`BEGIN [A-Z ]*PRIVATE KEY[A-Z ]*-----(?:` + lineBreak + `|(?:Proc-Type|DEK-Info): [\w,-]+)*` + keyLines + `|` +
			keyLines + lineBreak + `+-----END [A-Z ]*PRIVATE KEY`)}
)

func findByForm(s string) []span {
	var spans []span
	if strings.Contains(s, "PRIVATE KEY") {
		spans = privateKey.find(s, 0)
	}
	offset := 0
	for line := range strings.Lines(s) {
		lower := strings.ToLower(line)
		for _, f := range forms {
			if slices.ContainsFunc(f.hints, func(hint string) bool { return strings.Contains(lower, hint) }) {
				spans = append(spans, f.find(strings.TrimSuffix(line, "\n"), offset)...)
			}
		}
		offset += len(line)
	}
	return spans
}

func (f form) find(line string, offset int) []span {
	var spans []span
	for _, match := range f.pattern.FindAllStringSubmatchIndex(line, -1) {
		for group := range slices.Chunk(match[2:], 2) {
			if group[0] >= 0 && (f.harmless == nil || !f.harmless.MatchString(line[group[0]:group[1]])) {
				spans = append(spans, span{offset + group[0], offset + group[1]})
			}
		}
	}
	return spans
}
