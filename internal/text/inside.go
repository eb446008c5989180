package text

// This file finds the credentials inside a value: an embedded file, a connection string, a line of options. A program
// that has parsed the value prints them on their own. A value is no prose, so more is taken from it than forms.go
// takes from a log.

import (
	"net/url"
	"regexp"
	"strings"
)

var (
	// settingName is a name, in its one group that matches, and what parts it from its value. In the middle of a line,
	// a colon is likelier prose: "cannot get token: connection refused".
	settingName = regexp.MustCompile(`(?m)([A-Za-z][\w.-]*)(?:\\?["'] *: *| *= *|>)|(?:^[ \t-]*|[{"'])([A-Za-z][\w.-]*): +|` +
		`^[ \t]*(requirepass|masterauth) +|(?i:(password|identified by|authorization) +)['"]`)
	// settingValue is in quotes, or else is read up to a delimiter and up to a space, since the syntax is not known.
	settingValue = regexp.MustCompile(`^(?:\\?"([^"\n]*[^"\n\\])|'([^'\n]+)|(([^\s"'{\[|>;&,<][^\s"';&,<]*)[^\n"';&,<]*))`)

	// passwordsByPlace follow a flag in a line of options or a user in a URL or an address, or end the URL of a webhook.
	passwordsByPlace = []form{
		{pattern: regexp.MustCompile(`^(?:-.* )?--[\w-]*` + credentialWord + ` ([^\s"'-]\S*)`), harmless: noValue},
		{pattern: regexp.MustCompile(`://[^\s:/@]*:([^\n"/@]+)@`)},
		{pattern: regexp.MustCompile(`^(?:jdbc:oracle:\w+:\w+/|\w+:)([^/].*)@(?://)?[\w.-]+(?::\d{1,5}\b|/|$)`)},
		{pattern: regexp.MustCompile(`https://[^\s"]*hook[^\s"]*/([\w-]{12,})(?:[\s"?]|$)`), harmless: regexp.MustCompile(`^[a-z]+(?:[-_][a-z]+\d?)+$`)},
	}
	// login is a credential that begins with whose it is or with its scheme: a line of .pgpass, user:password, Bearer token.
	login = regexp.MustCompile(`^(?:(?:[^:\s]+:){4}|[\w.@-]+[:=]|(?i:bearer|basic|token) )([^/=\s].*)\n?$`)
	// portOrVersion follows a host or an image as a password follows a user.
	portOrVersion = regexp.MustCompile(`^(?:\d{1,5}|v?\d+\.[\d.]+|latest)(?:$|[,/])`)
)

// longestSetting bounds how far a value is read, which keeps the cost linear.
const longestSetting = 256

// credentialsInside returns the parts of s that are credentials by their form or name. A URL's password also comes
// without its user, and unescaped.
func credentialsInside(s string) []string {
	parts := settingsInside(s, freeText)
	for _, found := range userInfo.find(s, 0) {
		_, password, _ := strings.Cut(s[found.start:found.end], ":")
		unescaped, _ := url.PathUnescape(password) // empty if it was never escaped
		parts = append(parts, password, unescaped)
	}
	spans := findByForm(s)
	for _, f := range passwordsByPlace {
		spans = append(spans, f.find(s, 0)...)
	}
	for _, found := range spans {
		parts = append(parts, s[found.start:found.end])
	}
	return parts
}

// settingsInside returns the values of the settings in s that are credentials. why holds for those of ordinary names.
func settingsInside(s string, why secrecy) []string {
	var values []string
	for line := range strings.Lines(s) {
		// The pattern is slow, and a line with none of these cannot match it.
		if strings.ContainsAny(line, `=:>"'`) || strings.Contains(line, "requirepass") || strings.Contains(line, "masterauth") {
			values = append(values, settingsInLine(line, why)...)
		}
	}
	return values
}

func settingsInLine(s string, why secrecy) []string {
	var values []string
	for _, at := range settingName.FindAllStringSubmatchIndex(s, -1) {
		name, start, secrecy := string(settingName.ExpandString(nil, "$1$2$3", s, at)), at[1], why
		if name == "" { // as in SQL, where only the value's quote tells a setting from prose
			name, start = "password", start-1
		}
		if namesCredential(name) {
			secrecy = credential
		}
		if secrecy == freeText {
			continue
		}
		readings := settingValue.FindStringSubmatch(s[start:min(len(s), start+longestSetting)])
		for _, value := range readings[min(1, len(readings)):] {
			if isCredential(name, value, secrecy) && !noValue.MatchString(value) {
				values = append(append(values, value), passwordOf(value)...)
			}
		}
	}
	return values
}

// passwordOf returns the password in a credential such as user:password, if it is one of those.
func passwordOf(credential string) []string {
	parts := login.FindStringSubmatch(credential)
	if parts == nil || portOrVersion.MatchString(parts[1]) {
		return nil
	}
	return parts[1:]
}
