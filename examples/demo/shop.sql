-- A shop of 100,000 products. The lower the ID, the more popular the product.
CREATE DATABASE shop CHARACTER SET utf8mb4;

CREATE TABLE shop.products (
  id           BIGINT UNSIGNED NOT NULL AUTO_INCREMENT PRIMARY KEY,
  category_id  INT NOT NULL DEFAULT 1,
  name         VARCHAR(100) NOT NULL,
  price        DECIMAL(10, 2) NOT NULL,
  access_count INT NOT NULL DEFAULT 0,
  KEY (category_id),
  KEY (access_count)
);

CREATE TABLE shop.digits (d INT PRIMARY KEY);
INSERT INTO shop.digits VALUES (0), (1), (2), (3), (4), (5), (6), (7), (8), (9);

INSERT INTO shop.products (id, category_id, name, price, access_count)
SELECT n, 1 + n % 50,
       CONCAT(ELT(1 + n % 4, 'Oak', 'Steel', 'Linen', 'Glass'), ' ', ELT(1 + n % 5, 'chair', 'desk', 'lamp', 'shelf', 'stool'), ' ', n),
       9.90 + n % 200, 100000 - n
FROM (SELECT 1 + a.d + 10 * b.d + 100 * c.d + 1000 * d.d + 10000 * e.d AS n
      FROM shop.digits a, shop.digits b, shop.digits c, shop.digits d, shop.digits e) numbers
ORDER BY n;

DROP TABLE shop.digits;
