expect "an empty cart is free" 0 /dev/null
expect "every item is counted" 3000 order.txt
