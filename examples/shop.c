/*
 * A toy shop with faults in it, for docs/tutorial.md and ./dev demo to find.
 *
 *	cc -g -o shop examples/shop.c
 *	./shop slow | open | stuck | failing
 */
#define _GNU_SOURCE
#include <fcntl.h>
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#define CUSTOMERS 2000000

struct order {
	int id;
	const char *item;
	int quantity;
};

static const char teapot[] = "teapot";
static int customers[CUSTOMERS];
static pthread_mutex_t stock = PTHREAD_MUTEX_INITIALIZER, till = PTHREAD_MUTEX_INITIALIZER;
static pthread_barrier_t both_begun;

static int find_customer(int id)
{
	int row = 0;

	while (row < CUSTOMERS && customers[row] != id)
		row++;
	return row;
}

static int ask_supplier(void)
{
	usleep(250000);
	return 30;
}

static int price_of(const char *item)
{
	return item == teapot ? ask_supplier() : 3;
}

/* A receipt is a file in the current folder, which is gone again once it has been written. */
static int print_receipt(const struct order *order, int total)
{
	char name[64];
	int file;

	snprintf(name, sizeof(name), "%s.receipt", order->item);
	file = open(name, O_WRONLY | O_CREAT | O_TRUNC, 0600);
	if (file < 0)
		return -1;
	unlink(name);
	dprintf(file, "%d to pay\n", total);
	if (order->quantity > 4)
		return 0;
	return close(file);
}

static int handle_order(const struct order *order)
{
	find_customer(order->id);
	return print_receipt(order, order->quantity * price_of(order->item));
}

/* All orders but one are for tea. */
static int serve(int orders, const char *rare_item)
{
	int failed = 0;

	for (int id = 1; id <= orders; id++) {
		struct order order = { id, id == 42 ? rare_item : "tea", id % 5 + 1 };

		failed += handle_order(&order) < 0;
	}
	printf("shop: %d orders, %d failed\n", orders, failed);
	return failed > 0;
}

/* This goes on until it is killed, and every tenth order is for a teapot. */
static void stay_open(void)
{
	for (int id = 1;; id++)
		handle_order(&(struct order){ id, id % 10 ? "tea" : teapot, 1 });
}

/* The barrier makes certain what would otherwise happen only on a bad day. */
static void *refund(void *unused)
{
	pthread_setname_np(pthread_self(), "refunds");
	pthread_mutex_lock(&till);
	pthread_barrier_wait(&both_begun);
	pthread_mutex_lock(&stock);
	return unused;
}

static int sell(void)
{
	pthread_t refunds;

	pthread_barrier_init(&both_begun, NULL, 2);
	pthread_create(&refunds, NULL, refund, NULL);
	pthread_mutex_lock(&stock);
	pthread_barrier_wait(&both_begun);
	pthread_mutex_lock(&till);
	return 0;
}

int main(int argc, char **argv)
{
	const char *fault = argc == 2 ? argv[1] : "";

	if (strcmp(fault, "open") == 0)
		stay_open();
	if (strcmp(fault, "slow") == 0)
		return serve(100, teapot);
	if (strcmp(fault, "failing") == 0)
		return serve(50, "cup w/ lid");
	if (strcmp(fault, "stuck") == 0)
		return sell();
	fputs("usage: shop slow|open|stuck|failing\n", stderr);
	return 2;
}
