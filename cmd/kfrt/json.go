package main

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"regexp"
)

// stringOrNonFinite matches strings too, so that the words are not found inside one.
var stringOrNonFinite = regexp.MustCompile(`"(?:[^"\\]|\\.)*"|NaN|Infinity`)

// maskNonFinite puts a number of the same length in place of each NaN and Infinity, which Python writes bare.
func maskNonFinite(text []byte) []byte {
	if !bytes.ContainsAny(text, "NI") {
		return text
	}
	return stringOrNonFinite.ReplaceAllFunc(text, func(token []byte) []byte {
		if token[0] == '"' {
			return token
		}
		return bytes.Repeat([]byte("1"), len(token))
	})
}

func isJSON(text string) bool { return json.Valid(maskNonFinite([]byte(text))) }

// jsonMembers returns the text of each member of a JSON object, as it was written.
func jsonMembers(text []byte) (map[string][]byte, error) {
	masked := maskNonFinite(text)
	err := json.Unmarshal(masked, new(map[string]json.RawMessage))
	if syntax, ok := errors.AsType[*json.SyntaxError](err); ok {
		return nil, fmt.Errorf("line %d: %w", 1+bytes.Count(text[:syntax.Offset], []byte("\n")), err)
	}
	if err != nil {
		return nil, err
	}
	members := map[string][]byte{}
	decoder := json.NewDecoder(bytes.NewReader(masked))
	_, _ = decoder.Token() // The text is a valid object, so the decoder cannot fail.
	for decoder.More() {
		name, _ := decoder.Token()
		var value json.RawMessage
		_ = decoder.Decode(&value)
		end := int(decoder.InputOffset())
		members[name.(string)] = text[end-len(value) : end]
	}
	return members, nil
}
