// Command report turns the results of the race into the table and the chart that the docs show. It is a
// module of its own, so that hosts do not depend on a plotting library.
//
//	report CHART.svg DOC.md RESULT.json...
//
// It replaces the text between the two marks in DOC.md, and names the CPU that it runs on.
package main

import (
	"encoding/json"
	"fmt"
	"log"
	"os"
	"slices"
	"strings"

	"github.com/klauspost/cpuid/v2"
)

const startMark, endMark = "<!-- race -->\n", "<!-- end of race -->"

func main() {
	log.SetFlags(0)
	if len(os.Args) < 4 {
		log.Fatal("usage: report CHART.svg DOC.md RESULT.json...")
	}
	if err := report(os.Args[1], os.Args[2], os.Args[3:]); err != nil {
		log.Fatal(err)
	}
}

func report(chartPath, docPath string, resultPaths []string) error {
	races := make([]race, len(resultPaths))
	for i, path := range resultPaths {
		text, err := os.ReadFile(path)
		if err != nil {
			return err
		}
		if err := json.Unmarshal(text, &races[i]); err != nil {
			return fmt.Errorf("%s: %w", path, err)
		}
	}
	doc, err := os.ReadFile(docPath)
	if err != nil {
		return err
	}
	before, rest, _ := strings.Cut(string(doc), startMark)
	_, after, ok := strings.Cut(rest, endMark)
	if !ok {
		return fmt.Errorf("%s lacks the marks %q and %q", docPath, startMark, endMark)
	}
	cpu := fmt.Sprintf("%s (family %d, model %d)", cpuid.CPU.BrandName, cpuid.CPU.Family, cpuid.CPU.Model)
	races = merge(races)
	if err := drawChart(chartPath, cpu, slices.DeleteFunc(slices.Clone(races), func(r race) bool { return r.FullLoad })); err != nil {
		return err
	}
	tables := "CPU: " + cpu + ".\n"
	for _, r := range races {
		tables += "\n" + r.table()
	}
	tables += "\n" + races[0].costTable()
	return os.WriteFile(docPath, []byte(before+startMark+tables+endMark+after), 0o644)
}
