/* sqlite_workload ROWS: fills, indexes, queries and changes a database in memory.
 * It makes the same calls in every run, and prints a checksum of the answers. */
#include <sqlite3.h>
#include <stdio.h>
#include <stdlib.h>

static sqlite3 *db;
static unsigned long long seed = 1, checksum;

static int random_below(int limit) {
    seed = seed * 6364136223846793005ULL + 1442695040888963407ULL;
    return (int)((seed >> 33) % (unsigned)limit);
}

static void check(int code) {
    if (code == SQLITE_OK || code == SQLITE_DONE) return;
    fprintf(stderr, "sqlite: %s\n", sqlite3_errmsg(db));
    exit(1);
}

static sqlite3_stmt *prepare(const char *sql) {
    sqlite3_stmt *statement;
    check(sqlite3_prepare_v2(db, sql, -1, &statement, NULL));
    return statement;
}

static void drain(sqlite3_stmt *statement) {
    while (sqlite3_step(statement) == SQLITE_ROW)
        checksum = 31 * checksum + (unsigned long long)sqlite3_column_int64(statement, 0);
    check(sqlite3_reset(statement));
}

static void execute(const char *sql) {
    sqlite3_stmt *statement = prepare(sql);
    drain(statement);
    check(sqlite3_finalize(statement));
}

static void fill_tables(int rows) {
    execute("CREATE TABLE customers(id INTEGER PRIMARY KEY, name TEXT, region INTEGER)");
    execute("CREATE TABLE orders(id INTEGER PRIMARY KEY, customer INTEGER, cents INTEGER, note TEXT)");
    execute("BEGIN");
    sqlite3_stmt *customer = prepare("INSERT INTO customers VALUES(NULL, 'customer ' || ?1, ?1 % 50)");
    for (int i = 0; i < rows / 10; i++) {
        sqlite3_bind_int(customer, 1, random_below(1000000));
        drain(customer);
    }
    sqlite3_stmt *order = prepare("INSERT INTO orders VALUES(NULL, ?1, ?2, printf('item %x', ?2))");
    for (int i = 0; i < rows; i++) {
        sqlite3_bind_int(order, 1, 1 + random_below(rows / 10));
        sqlite3_bind_int(order, 2, random_below(100000));
        drain(order);
    }
    sqlite3_finalize(customer);
    sqlite3_finalize(order);
    execute("COMMIT");
}

static void build_indexes(void) {
    execute("CREATE INDEX by_customer ON orders(customer)");
    execute("CREATE INDEX by_name ON customers(name)");
}

static void look_up_customers(int rows) {
    for (int i = 0; i < rows / 20; i++) {
        char sql[100];
        snprintf(sql, sizeof sql, "SELECT sum(cents) FROM orders WHERE customer = %d", random_below(rows / 10));
        execute(sql);
    }
}

static void run_reports(void) {
    execute("SELECT sum(cents) FROM orders JOIN customers c ON c.id = customer GROUP BY region ORDER BY 1");
    execute("SELECT count(*) FROM orders WHERE note LIKE '%a%b%'");
    execute("SELECT id FROM orders ORDER BY note, id LIMIT 1000");
}

static void change_orders(void) {
    execute("UPDATE orders SET cents = cents + 1, note = upper(note) WHERE id % 3 = 0");
    execute("DELETE FROM orders WHERE cents % 5 = 0");
    execute("SELECT sum(cents) FROM orders");
}

int main(int argc, char **argv) {
    int rows = argc == 2 ? atoi(argv[1]) : 0;
    if (rows < 10) return 2;
    sqlite3_test_control(SQLITE_TESTCTRL_PRNG_SEED, 1, (sqlite3 *)NULL);
    check(sqlite3_open(":memory:", &db));
    execute("PRAGMA temp_store = MEMORY");
    fill_tables(rows);
    build_indexes();
    look_up_customers(rows);
    run_reports();
    change_orders();
    check(sqlite3_close(db));
    printf("%llu\n", checksum);
    return 0;
}
