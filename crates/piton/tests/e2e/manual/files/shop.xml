<shop>
  <order number="A1">
    <address><town>Oslo</town></address>
    <line item="rope" quantity="2"/>
    <line item="map" quantity="1"/>
  </order>
</shop>
