CREATE TABLE sales (
    id integer, customer integer, item text, quantity integer, amount numeric(9,2), segment text, region text, country text
);
INSERT INTO sales (id, region) VALUES (90, 'north'), (91, 'south');
CREATE TABLE large_sales (id integer, customer integer, item text, quantity integer, segment text);
CREATE TABLE staging (id integer, quantity integer);
INSERT INTO staging VALUES (7, 1), (8, 5);
CREATE TABLE orders (id integer, amount numeric(9,2));
INSERT INTO orders VALUES (1, 180.50);
CREATE TABLE customers (id integer, name text, segment text, city text, ended timestamp);
INSERT INTO customers (id, name, segment, city) VALUES (1, 'Alpine', 'club', 'Oslo'), (2, 'Boulder', 'retail', 'Bergen');
CREATE TABLE stock (item text, quantity integer, reserved integer);
INSERT INTO stock (item, quantity) VALUES ('rope', 10), ('chalk', 200);
