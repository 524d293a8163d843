// Passes Go's strings, slices and interfaces to functions that print them.
package main

import (
	"errors"
	"fmt"
	"os"
	"syscall"
)

type Job struct {
	Id   int
	Name string
}

type Label string

type computed struct{ code int }

func (c *computed) Error() string { return fmt.Sprint("code ", c.code) }

//go:noinline
func lists(text string, numbers []int32, words []string) { fmt.Println(text, numbers, words) }

//go:noinline
func others(label Label, data []byte, jobs []Job) { fmt.Println(label, data, jobs) }

//go:noinline
func boxed(value interface{}) { fmt.Printf("boxed %T %v\n", value, value) }

//go:noinline
func fail(which int) error {
	_, missing := os.Open("/no/such/file")
	return []error{nil, errors.New("plain"), fmt.Errorf("outer: %w", missing), syscall.ENOENT,
		missing, &computed{3}}[which]
}

func main() {
	lists("some text", []int32{10, -20, 30}, []string{"one", "two"})
	lists("", nil, nil)
	others("label", []byte("GET /"), []Job{{7, "build"}})
	for _, value := range []interface{}{nil, -5, "text", true, uint8(200), 1.5, &Job{}, Job{}} {
		boxed(value)
	}
	for which := 0; which < 6; which++ {
		fmt.Println("fail", fail(which))
	}
}
