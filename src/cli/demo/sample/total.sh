expect "an empty cart is free" 0 cart.sh /dev/null
expect "every item is counted" 3000 cart.sh order.txt
