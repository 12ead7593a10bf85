package integration

import (
	"errors"
	"fmt"
	"io"
	"net/http"
	"os"
	"os/exec"
	"strconv"
	"strings"
	"testing"

	"golang.org/x/sync/errgroup"

	"github.com/cachesync/cachesync/bloomstore"
	"github.com/cachesync/cachesync/internal/testserver"
)

const pythonExample = "../examples/python"

// pythonAPI is examples/python, running on an env's servers.
type pythonAPI struct {
	*env
	url string
}

// pythonCommand runs a module in the example's directory, and leaves no bytecode there.
func (e *env) pythonCommand(args ...string) *exec.Cmd {
	e.t.Helper()
	python, err := testserver.Python(e.ctx)
	must(e.t, err)
	cmd := exec.Command(python, append([]string{"-B", "-m"}, args...)...)
	cmd.Dir, cmd.Env = pythonExample, append(os.Environ(), e.app.Env...)
	return cmd
}

// startPythonAPI also gives the env the example's config.
func (e *env) startPythonAPI() pythonAPI {
	e.t.Helper()
	e.app.Env = []string{
		"MYSQL_HOST=127.0.0.1", fmt.Sprint("MYSQL_PORT=", e.mysql.Port), "MYSQL_USER=cdc", "MYSQL_PASSWORD=cdc",
		"MYSQL_DATABASE=" + e.database, "REDIS_URL=" + e.redisURL,
	}
	config, err := os.ReadFile(pythonExample + "/cachesync.yaml")
	must(e.t, err)
	must(e.t, e.app.WriteConfig(string(config)))

	port, err := testserver.ReservePort()
	must(e.t, err)
	e.t.Cleanup(port.Release)
	var log strings.Builder
	cmd := e.pythonCommand("flask", "run", "--host", "127.0.0.1", "--port", strconv.Itoa(port.Number))
	cmd.Stdout, cmd.Stderr = &log, &log
	process, err := testserver.StartProcess(cmd)
	must(e.t, err)
	e.t.Cleanup(func() {
		if process.Kill(); e.t.Failed() {
			e.t.Logf("the end of Flask's log:\n%s", log.String()[max(0, log.Len()-4000):])
		}
	})
	return pythonAPI{e, "http://" + port.Addr}
}

// serves checks a product's response; an empty want is a 404.
func (api pythonAPI) serves(id int, want string) check {
	return func() error {
		response, err := http.Get(fmt.Sprint(api.url, "/products/", id))
		if err != nil {
			return err
		}
		defer response.Body.Close()
		body, err := io.ReadAll(response.Body)
		if response.StatusCode == http.StatusNotFound && want == "" || response.StatusCode == http.StatusOK && string(body) == want {
			return err
		}
		return fmt.Errorf("product %d: got %s %.100q, want %q", id, response.Status, body, want)
	}
}

// filtersOut checks that a request for an absent product stops at the filter: one that reached
// MySQL would leave a null marker.
func (api pythonAPI) filtersOut(id int) check {
	key := fmt.Sprint("product:", id)
	return func() error {
		return errors.Join(api.redis.Del(api.ctx, key).Err(), api.serves(id, "")(), api.gone(key)())
	}
}

func TestPythonExample(t *testing.T) {
	t.Parallel()
	const absentID = 7654321
	e := newShop(t, 1000)
	api := e.startPythonAPI()
	if output, err := e.pythonCommand("doctest", "bloom.py").CombinedOutput(); err != nil {
		t.Fatalf("%v\n%s", err, output)
	}
	e.eventually(api.serves(absentID, ""))
	e.now(e.holds(fmt.Sprint("product:", absentID), "__NULL__")) // no filter yet

	daemon := e.start()
	e.eventually(api.filtersOut(absentID))
	e.now(api.serves(1, productJSON(1, "10.00")), e.holdsProducts(1, 1, "10.00"))
	e.exec("UPDATE products SET price = 12.5 WHERE id = 1; DELETE FROM products WHERE id = 1000")
	e.wait()
	e.now(api.serves(1, productJSON(1, "12.50")), api.serves(1000, ""))

	// Of two rows that the daemon never hears of, a writer admits one, and a rebuild finds the other.
	e.exec("SET sql_log_bin = 0; INSERT INTO products (id, name) VALUES (500000, 'p500000'), (600000, 'p600000'); SET sql_log_bin = 1")
	e.eventually(api.filtersOut(absentID))
	must(t, bloomstore.Keys{Name: e.database, Cache: "product"}.Admit(e.ctx, e.redis, "product:500000").Err())
	e.now(api.serves(500000, productJSON(500000, "10.00")))

	rebuilt := make(chan struct{})
	var reader errgroup.Group
	reader.Go(func() error { // each product is uncached, so the filter decides
		for id := 2; id < 1000; id++ {
			if err := api.serves(id, productJSON(id, "10.00"))(); err != nil {
				return err
			}
			select {
			case <-rebuilt:
				return nil
			default:
			}
		}
		return nil
	})
	result := e.run("bloom", "rebuild", "product")
	close(rebuilt)
	must(t, reader.Wait())
	if result.ExitCode != 0 {
		t.Fatal(result)
	}
	e.eventually(api.filtersOut(absentID))
	e.now(api.serves(600000, productJSON(600000, "10.00")))

	must(t, daemon.Stop())
	e.exec("INSERT INTO products (id, name) VALUES (700000, 'p700000')")
	e.now(api.serves(700000, productJSON(700000, "10.00")))
}
