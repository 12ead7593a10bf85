package cacheaside_test

import (
	"context"
	"fmt"
	"log"

	"github.com/redis/go-redis/v9"

	"github.com/cachesync/cachesync/cacheaside"
	"github.com/cachesync/cachesync/internal/testserver"
)

type Product struct {
	ID    int64  `json:"id"`
	Name  string `json:"name"`
	Price string `json:"price"`
}

// startRedis stands for your application's go-redis client.
func startRedis() (client *redis.Client, stop func()) {
	server, err := testserver.StartRedis(context.Background(), testserver.RedisOptions{})
	if err != nil {
		log.Fatal(err)
	}
	return server.Client, server.Close
}

func Example() {
	ctx := context.Background()
	client, stop := startRedis()
	defer stop()

	products, err := cacheaside.New(client, cacheaside.Options[Product]{Name: "shop", Filter: "product", LocalPrefix: "product:"})
	if err != nil {
		panic(err)
	}
	defer products.Close()

	price := "9.90"
	load := func(context.Context) (Product, error) {
		fmt.Println("SELECT")
		return Product{ID: 42, Name: "Kettle", Price: price}, nil
	}
	fmt.Println(products.Get(ctx, "product:42", load))
	fmt.Println(products.Get(ctx, "product:42", load))

	price = "12.50" // UPDATE and COMMIT
	if err := products.Invalidate(ctx, "product:42"); err != nil {
		panic(err)
	}
	fmt.Println(products.Get(ctx, "product:42", load))
	// Output:
	// SELECT
	// {42 Kettle 9.90} <nil>
	// {42 Kettle 9.90} <nil>
	// SELECT
	// {42 Kettle 12.50} <nil>
}

func ExampleCache_GetMany() {
	ctx := context.Background()
	client, stop := startRedis()
	defer stop()
	client.Set(ctx, "product:1", `{"id":1,"name":"Mug","price":"4.00"}`, 0) // by any other application

	products, err := cacheaside.New(client, cacheaside.Options[Product]{Name: "shop"})
	if err != nil {
		panic(err)
	}
	defer products.Close()

	fmt.Println(products.GetMany(ctx, []string{"product:1", "product:2", "product:3"},
		func(_ context.Context, keys []string) (map[string]Product, error) {
			fmt.Println("SELECT for", keys)
			return map[string]Product{"product:2": {ID: 2, Name: "Teapot", Price: "21.00"}}, nil
		}))
	// Output:
	// SELECT for [product:2 product:3]
	// map[product:1:{1 Mug 4.00} product:2:{2 Teapot 21.00}] <nil>
}

func ExampleOptions_fallback() {
	client, stop := startRedis()
	defer stop()

	products, err := cacheaside.New(client, cacheaside.Options[Product]{
		Name: "shop",
		Fallback: func(_ context.Context, key string, cause error) (Product, error) {
			fmt.Println(key, "failed:", cause)
			return Product{Name: "Back soon"}, nil
		},
	})
	if err != nil {
		panic(err)
	}
	defer products.Close()

	product, err := products.Get(context.Background(), "product:42", func(context.Context) (Product, error) {
		return Product{}, context.DeadlineExceeded
	})
	fmt.Println(product.Name, err)
	// Output:
	// product:42 failed: context deadline exceeded
	// Back soon <nil>
}
