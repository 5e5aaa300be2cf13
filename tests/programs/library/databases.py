import sqlite3
import threading

connection = sqlite3.connect(":memory:", detect_types=sqlite3.PARSE_DECLTYPES, check_same_thread=False)
print(connection.execute("pragma foreign_keys").fetchone())
connection.execute("create table items (id integer primary key, name text unique, place point, data blob)")
sqlite3.register_adapter(complex, str)
sqlite3.register_converter("point", lambda text: complex(text.decode()))
cursor = connection.executemany("insert into items values (null, ?, ?, ?)", [("é", 1 + 2j, b"abc"), ("b", None, b"")])
print(cursor.rowcount, connection.in_transaction)
connection.commit()

connection.row_factory = sqlite3.Row
for row in connection.execute("select * from items where id > :least", {"least": 0}):
    print(ascii(dict(row)), row["ID"], row[-1])
connection.row_factory = None


class Join:
    text = ""

    def step(self, value):
        self.text += value

    def finalize(self):
        return self.text


connection.create_aggregate("joined", 1, Join)
connection.create_function("invert", 1, lambda number: 1 / number)
connection.create_collation("backwards", lambda left, right: (left < right) - (left > right))
print(ascii(connection.execute("select joined(name) from (select name from items order by name collate backwards)").fetchall()))
thread = threading.Thread(target=lambda: print(connection.execute("select invert(4)").fetchone()))
thread.start()
thread.join()

for sql, parameters in [
    ("insert into items (name) values (?)", ["b"]),
    ("select invert(0)", []),
    ("select ?", []),
    ("select ?", [object()]),
    ("select 1; select 2", []),
]:
    try:
        with connection:
            connection.execute("delete from items where id = 1")
            connection.execute(sql, parameters)
    except sqlite3.Error as error:
        print(repr(error), getattr(error, "sqlite_errorname", None))

with connection.blobopen("items", "data", 1) as blob:
    blob[::2] = b"XZ"
    print(blob.read())
copy = sqlite3.connect(":memory:")
connection.backup(copy)
print(ascii(list(copy.iterdump())))
copy.close()
connection.close()
try:
    cursor.execute("select 1")
except sqlite3.ProgrammingError as error:
    print(error)
